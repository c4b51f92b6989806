"""A catalog as one Markdown design document."""

import difflib
import re
from collections.abc import Iterable, Iterator

from flavorctl.catalog.declared import Catalog, DeclaredAggregate, DeclaredFlavor
from flavorctl.catalog.desired import desired_cloud
from flavorctl.catalog.pinning import AGGREGATE_FILTER, AGGREGATE_SPEC, GIVEN_TRAIT_KEY, ISOLATION, tenant_metadata
from flavorctl.hostlist import compress_hosts
from flavorctl.lint.keys.extra_specs import silent_misspelling
from flavorctl.nova.scheduler.engine import Scheduler
from flavorctl.nova.settings.scheduler import DEFAULT_FILTERS
from flavorctl.render import advice, shell_script
from flavorctl.render.shell_script import option
from flavorctl.report.diagram import flowchart
from flavorctl.report.markdown import code, fence, table, text
from flavorctl.report.page import visible
from flavorctl.units import format_size

_WEIGHTS = ("ram_weight_multiplier", "cpu_weight_multiplier", "disk_weight_multiplier")


def design_document(catalog: Catalog) -> str:
    region = catalog.expect.get("region")
    title = f"# Flavors and placement{f' of {text(region)}' if region else ''}"
    intro = f"For OpenStack {catalog.release.number}. `flavorctl render` generates this document from the catalog."
    sections = (_layout, _commands, _nova_conf, _tests, _pins, _silent_keys)
    return "\n\n".join(part.rstrip("\n") for part in (title, intro, *(p for s in sections for p in s(catalog)))) + "\n"


def _codes(words: Iterable[str], between: str = ", ", most: int = 12) -> str:
    listed = list(words)
    return between.join(map(code, listed[:most])) + (f" and {len(listed) - most} more" if listed[most:] else "")


def _hosts(declared: DeclaredAggregate) -> str:
    hosts = _codes(compress_hosts(declared.hosts or ()), most=100)
    return (hosts or "none") if declared.manage_hosts else f"{hosts} (managed elsewhere)".strip()


def _metadata(catalog: Catalog, declared: DeclaredAggregate) -> str:
    tenants = tenant_metadata((f"<id of {project.label}>" for project in declared.projects), catalog.scheduler)
    return _codes((f"{key}={value}" for key, value in {**declared.metadata, **tenants}.items()), "<br>", 100)


def _layout(catalog: Catalog) -> Iterator[str]:
    zones = [a for a in catalog.aggregates.values() if a.availability_zone]
    yield "## Aggregates and metadata"
    yield "### Availability zones"
    rows = [(code(str(a.availability_zone)), code(a.name), _hosts(a), _metadata(catalog, a)) for a in zones]
    default = code(catalog.scheduler.default_availability_zone)
    yield table(("Zone", "Aggregate", "Hosts", "Metadata"), rows) if rows else f"None: hosts stay in {default}."
    yield "### Scheduling aggregates"
    others = [a for a in catalog.aggregates.values() if a.node_class or not a.availability_zone]
    header = ("Aggregate", "Node class", "Hosts", "Metadata", "Traits of its hosts")
    yield table(header, (_scheduling_row(catalog, declared) for declared in others)) if others else "None."
    yield "### Flavors"
    header_of_flavors = ("Flavor", "vCPUs", "RAM", "Disk", "Node class", "Projects", "Extra specs")
    yield table(header_of_flavors, map(_flavor_row, catalog.flavors.values()))
    yield fence(flowchart(catalog), "mermaid")


def _scheduling_row(catalog: Catalog, declared: DeclaredAggregate) -> tuple[str, ...]:
    node_class = catalog.node_classes.get(declared.node_class or "")
    about = ""
    if node_class:
        about = code(node_class.name) + " (exclusive)" * node_class.exclusive
        about += f"<br>{text(node_class.description.strip())}" if node_class.description else ""
    traits = _codes(catalog.traits_of(declared), "<br>")
    return code(declared.name), about, _hosts(declared), _metadata(catalog, declared), traits


def _flavor_row(declared: DeclaredFlavor) -> tuple[str, ...]:
    flavor = declared.flavor
    users = "none: retired" if declared.retired else _codes(project.label for project in declared.projects)
    if not declared.manage_projects:
        users = "managed elsewhere"
    return (
        code(flavor.name),
        str(flavor.vcpus),
        format_size(flavor.ram, "MiB"),
        " + ".join(format_size(size, "GiB") for size in (flavor.disk, flavor.ephemeral) if size) or "volume",
        _codes(declared.node_classes) or "any",
        "all" if flavor.public else users or "admins only",
        _codes((f"{key}={value}" for key, value in flavor.extra_specs.items()), "<br>", 100),
    )


def _commands(catalog: Catalog) -> Iterator[str]:
    yield "## Commands that build it"
    yield "`flavorctl render --format shell` prints this script alone."
    yield fence(shell_script.script(catalog).rstrip("\n").split("\n"), "bash")


def _nova_conf(catalog: Catalog) -> Iterator[str]:
    config, needed = catalog.scheduler, advice.needs(catalog)
    classes = [c for c in catalog.node_classes.values() if not c.resource_class]
    fills = {c.name: advice.fill(catalog, c) for c in classes}
    largest = max(classes, key=lambda c: len(catalog.aggregates[c.aggregate].hosts or ()), default=None)
    pack = bool(largest and fills[largest.name].pack)
    filters = dict.fromkeys([*config.enabled_filters, *(name for name in needed if name != ISOLATION)])
    isolated = config.enable_isolated_aggregate_filtering or ISOLATION in needed
    default = _conf(DEFAULT_FILTERS, False, False, False, False)
    wanted = _conf(filters, isolated, config.limit_tenants_to_placement_aggregate, pack, catalog.quota_driver != "nova")
    yield "## nova.conf"
    yield "On the scheduler's hosts (`[quota]` on the API's and conductors' too), against Nova's defaults:"
    yield fence(
        list(difflib.unified_diff(default, wanted, "defaults", "nova.conf", lineterm="", n=99)) or default, "diff"
    )
    on = {*config.enabled_filters, *([ISOLATION] if config.enable_isolated_aggregate_filtering else [])}
    if needed:
        rows = ((code(name), _codes(users), "yes" if name in on else "**no**") for name, users in needed.items())
        yield table(("Setting", "Needed by", "Declared as on"), rows)
    if classes:
        yield "### Weighers"
        yield (
            "Weighers only order the hosts that are left. A positive multiplier spreads servers, and a negative one "
            "packs them. The values above suit the largest class; the same keys in a class's `metadata` override them."
        )
        override = _codes((f"{key}: {1.0 if pack else -1.0}" for key in _WEIGHTS), "<br>")
        advised = (
            (
                code(name),
                "pack" if fill.pack else "spread",
                text(fill.reason),
                "none" if fill.pack == pack else override,
            )
            for name, fill in fills.items()
        )
        yield table(("Node class", "Advice", "Why", "Metadata to add"), advised)


def _conf(filters: Iterable[str], isolated: bool, tenants: bool, pack: bool, limits: bool) -> list[str]:
    return [
        "[scheduler]",
        f"{ISOLATION} = {str(isolated).lower()}",
        f"limit_tenants_to_placement_aggregate = {str(tenants).lower()}",
        "[filter_scheduler]",
        f"enabled_filters = {','.join(filters)}",
        *(f"{key} = {-1.0 if pack else 1.0}" for key in _WEIGHTS),
        "[quota]",
        f"driver = nova.quota.{'UnifiedLimitsDriver' if limits else 'DbQuotaDriver'}",
    ]


def _tests(catalog: Catalog) -> Iterator[str]:
    yield "## Placement tests"
    yield (
        "As an admin, with `IMAGE` set to a small image and `OS_COMPUTE_API_VERSION=2.86`. Remove each server with "
        "`openstack server delete`. `flavorctl verify` runs all of these, and also tries the hosts that must refuse."
    )
    scheduler = Scheduler(desired_cloud(catalog), catalog.scheduler)
    for declared in (declared for declared in catalog.flavors.values() if not declared.retired):
        outcome = scheduler.reach(declared.flavor)
        hosts = _codes(compress_hosts({*outcome.hosts, *outcome.undecided}))
        yield f"{code(declared.name)} must land on {hosts or 'a host that the catalog does not list'}:"
        pinned = [
            p for c in declared.node_classes for p in catalog.aggregates[catalog.node_classes[c].aggregate].projects
        ]
        any_may_use_it = declared.flavor.public or not declared.manage_projects
        project = next((p for p in pinned if any_may_use_it or p in declared.projects), None)
        scope = (
            f" {option('os-project-name' if project.name else 'os-project-id', project.name or project.id)}"
            if project
            else ""
        )
        server = "placement-test-" + re.sub(r"[^\w.-]", "-", visible(declared.name), flags=re.ASCII)
        create = f'server create {option("flavor", declared.name)} --image="$IMAGE" --nic none --wait {server}'
        show = f"server show -c status -c OS-EXT-SRV-ATTR:host -c fault {server}"
        yield fence((f"openstack{scope} {create}", f"openstack{scope} {show}"), "bash")


def _pins(catalog: Catalog) -> Iterator[str]:
    yield "## Aggregate filter or traits"
    pins: dict[str, list[str]] = {}
    for name, declared in catalog.flavors.items():
        for key, value in declared.flavor.extra_specs.items():
            if key.startswith(AGGREGATE_SPEC) or (key.startswith("trait") and value == "required"):
                pins.setdefault(f"{key}={value}", []).append(name)
    by_filter = [pin for pin in pins if pin.startswith(AGGREGATE_SPEC)]
    if pins:
        rows = (
            (code(pin), AGGREGATE_FILTER if pin in by_filter else "Placement", _codes(f)) for pin, f in pins.items()
        )
        yield table(("Pin", "Enforced by", "Flavors"), rows)
    bare = [
        name for name, declared in catalog.flavors.items() if any(":" not in key for key in declared.flavor.extra_specs)
    ]
    if by_filter:
        yield (
            f"The pins of {AGGREGATE_FILTER} do nothing, silently, if that filter is off, and they draw their own "
            "flavors without keeping others out. As traits they would be enforced by Placement with no filter, and an "
            "isolated aggregate could close a class even to flavors made outside this catalog. "
            "`flavorctl migrate --to traits` makes that change in two safe stages."
        )
    else:
        yield "No pin uses the aggregate filter, so there is nothing that traits would change."
    if bare and AGGREGATE_FILTER in (*catalog.scheduler.enabled_filters, *advice.needs(catalog)):
        yield (
            f"While {AGGREGATE_FILTER} is on, it takes the keys without a namespace of {_codes(bare)} for demands on "
            "aggregate metadata. With traits alone the filter could be turned off, and that need would go."
        )


def _silent_keys(catalog: Catalog) -> Iterator[str]:
    yield "## Misspellings that Nova would accept"
    yield (
        "Nova checks only the keys in its own namespaces, and no aggregate metadata. It would store each slip below "
        "without complaint, and the key would then not do its job. `flavorctl lint` is what catches them."
    )
    rows = []
    for key in sorted({key for declared in catalog.flavors.values() for key in declared.flavor.extra_specs}):
        namespace, colon, rest = key.partition(":")
        slips = [f"{namespace[:1]}{namespace[2:] or 'x'}:{rest}"] * bool(colon) + [
            silent_misspelling(key, catalog.release) or ""
        ]
        rows.append((code(key), "flavor", _codes(filter(None, slips))))
    keys = {key for declared in catalog.aggregates.values() for key in declared.metadata}
    keys = {key for key in keys if not key.startswith(GIVEN_TRAIT_KEY)}  # nobody types these
    keys |= {"filter_tenant_id" for declared in catalog.aggregates.values() if declared.projects}
    rows += [(code(key), "aggregate", code(key[:1] + key[2:] if key[1:] else key * 2)) for key in sorted(keys)]
    yield table(("Key", "On", "Accepted slips"), rows) if rows else "The catalog has no keys."
