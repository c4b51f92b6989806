"""Format a catalog as one Markdown design document."""

import difflib
import re
from collections.abc import Iterable, Iterator, Sequence

from flavorctl.catalog.declared import Catalog, DeclaredAggregate, DeclaredFlavor
from flavorctl.catalog.desired import reservation_metadata
from flavorctl.catalog.projects import current
from flavorctl.catalog.successors import named_successor, successor_in_service
from flavorctl.hostlist import compress_hosts
from flavorctl.nova.scheduler.filters.known import AGGREGATE_FILTER
from flavorctl.nova.settings.weighers import WEIGHERS_BY_NAME
from flavorctl.render import advice, design, shell_script
from flavorctl.render.diagram import catalog_diagram
from flavorctl.render.shell_script import operand, option
from flavorctl.report.diagram import flowchart
from flavorctl.report.markdown import code, fence, table, text
from flavorctl.report.page import visible
from flavorctl.units import format_size


def design_document(catalog: Catalog) -> str:
    region, settings = catalog.expect.get("region"), design.settings_advice(catalog)
    tests = list(design.placement_tests(catalog, settings))
    blocks = [
        f"# Flavors and placement{f' of {text(region)}' if region else ''}",
        f"For OpenStack {catalog.release.number}. `flavorctl render` generates this document from the catalog.",
        *_layout(catalog),
        *_commands(catalog),
        *_nova_conf(settings),
        *_weighers(settings),
        *_uneven_hosts(catalog, tests),
        *_placement_tests(tests),
        *_targeting(catalog, settings),
        *_accepted_typos(catalog),
    ]
    return "\n\n".join(block.rstrip("\n") for block in blocks) + "\n"


def _code_list(words: Iterable[str], separator: str = ", ", most: int = 12) -> str:
    listed = list(words)
    return separator.join(map(code, listed[:most])) + (f" and {len(listed) - most} more" if listed[most:] else "")


def _hosts(declared: DeclaredAggregate) -> str:
    if selector := declared.selector:
        fields = [field for field in ("name", "traits", "resources") if selector.item.texts(field)]
        return "selected by " + "; ".join(f"{field} {_code_list(selector.item.texts(field))}" for field in fields)
    hosts = _code_list(compress_hosts(declared.hosts or ()), most=100)
    return (hosts or "none") if declared.manage_hosts else f"{hosts} (managed elsewhere)".strip()


def _metadata(catalog: Catalog, declared: DeclaredAggregate) -> str:
    ids = {f"<id of {project.label}>" for project in current(declared.projects)}
    tenants = reservation_metadata(catalog, declared, ids)
    return _code_list((f"{key}={value}" for key, value in {**declared.metadata, **tenants}.items()), "<br>", 100)


def _layout(catalog: Catalog) -> Iterator[str]:
    aggregates = catalog.aggregates.values()
    yield "## Aggregates and metadata"
    yield "### Availability zones"
    zones = [
        (code(declared.availability_zone), code(declared.name), _hosts(declared), _metadata(catalog, declared))
        for declared in aggregates
        if declared.availability_zone
    ]
    default = code(catalog.scheduler.default_availability_zone)
    yield (
        table(("Zone", "Aggregate", "Hosts", "Metadata"), zones)
        if zones
        else f"There are none, so hosts stay in {default}."
    )
    yield "### Scheduling aggregates"
    others = [_scheduling_row(catalog, each) for each in aggregates if each.node_class or not each.availability_zone]
    yield table(("Aggregate", "Node class", "Hosts", "Metadata", "Traits of its hosts"), others) if others else "None."
    yield "### Flavors"
    header = ("Flavor", "vCPUs", "RAM", "Disk", "Node class", "Projects", "Extra specs")
    yield table(header, map(_flavor_row, catalog.flavors.values()))
    yield fence(flowchart(catalog_diagram(catalog)), "mermaid")
    if rows := list(_successor_rows(catalog)):
        yield "### Successors"
        yield table(("Flavor", "State", "Resize its servers to"), rows)


def _successor_rows(catalog: Catalog) -> Iterator[tuple[str, str, str]]:
    for name in (*catalog.flavors, *catalog.new_names):
        if named_successor(catalog, name):
            state = "old name" if name in catalog.new_names else "retired" if catalog.is_retired(name) else "offered"
            successor = successor_in_service(catalog, name)
            yield code(name), state, code(successor) if successor else "none is in service"


def _scheduling_row(catalog: Catalog, declared: DeclaredAggregate) -> tuple[str, ...]:
    node_class = catalog.node_classes.get(declared.node_class or "")
    description_cell = ""
    if node_class:
        description_cell = code(node_class.name) + (" (exclusive)" if node_class.exclusive else "")
        description_cell += f"<br>{text(node_class.description.strip())}" if node_class.description else ""
    traits = _code_list(catalog.traits_of(declared), "<br>")
    return code(declared.name), description_cell, _hosts(declared), _metadata(catalog, declared), traits


def _flavor_row(declared: DeclaredFlavor) -> tuple[str, ...]:
    flavor = declared.flavor
    users = (
        "none: retired" if declared.retired else _code_list(ref.label_with_end for ref in current(declared.projects))
    )
    if not declared.manage_projects:
        users = "managed elsewhere"
    return (
        code(flavor.name),
        str(flavor.vcpus),
        format_size(flavor.ram, "MiB"),
        " + ".join(format_size(size, "GiB") for size in (flavor.disk, flavor.ephemeral) if size) or "volume",
        _code_list(declared.node_classes) or "any",
        "all" if flavor.public else users or "admins only",
        _code_list((f"{key}={value}" for key, value in flavor.extra_specs.items()), "<br>", 100),
    )


def _commands(catalog: Catalog) -> Iterator[str]:
    yield "## Commands that build it"
    if any(declared.selector for declared in catalog.aggregates.values()):
        yield "No script can stand in for `flavorctl apply`, because `select` chooses hosts in the cloud."
        return
    if entries := shell_script.entries_that_need_the_cloud(catalog):
        yield f"No script can stand in for `flavorctl apply`, which finds {_code_list(sorted(entries))} in the cloud."
        return
    yield "`flavorctl render --format shell` prints this script alone."
    yield from (f"Note that {text(note)}." for note in shell_script.notes_on_globs(catalog))
    yield fence(shell_script.script(catalog).rstrip("\n").split("\n"), "bash")


def _nova_conf(settings: design.SettingsAdvice) -> Iterator[str]:
    yield "## nova.conf"
    yield (
        "Change these options from Nova's defaults on the scheduler hosts. Set `[quota]` on the API and "
        "conductor hosts too."
    )
    default, wanted = design.NovaConfOptions().lines(), settings.nova_conf.lines()
    changes = list(difflib.unified_diff(default, wanted, "defaults", "nova.conf", lineterm="", n=len(default)))
    yield fence(changes or default, "diff")
    rows = [
        (code(name), _code_list(users), "yes" if name in settings.already_enabled else "**no**")
        for name, users in settings.needed_by.items()
    ]
    if rows:
        yield table(("Setting", "Needed by", "Declared as on"), rows)
    if restored := _code_list(settings.restored_filters):
        yield (
            "`enabled_filters` replaces Nova's default list, whose filters keep servers off hosts that are down and "
            f"let server groups work. The list above therefore adds {restored}."
        )
    if added := _code_list(settings.added_weighers):
        yield (
            "The scheduler loads only the weighers in `weight_classes`. A multiplier does nothing without its weigher, "
            f"and soft server groups need theirs. The list above therefore adds {added}."
        )


def _weighers(settings: design.SettingsAdvice) -> Iterator[str]:
    if not settings.fills:
        return
    yield "### Weighers"
    yield (
        "Weighers only order the hosts that are left. Among hosts of one size, a positive multiplier spreads "
        "servers, and a negative one packs them. The values above suit the class with the most hosts; the same keys "
        "in a class's `metadata` override them."
    )
    rows = []
    for name, fill in settings.fills.items():
        overrides = {} if fill.pack == settings.nova_conf.packs else design.weight_multipliers(fill.pack)
        metadata = _code_list((f"{key}: {value}" for key, value in overrides.items()), "<br>")
        rows.append((code(name), "pack" if fill.pack else "spread", text(fill.reason), metadata or "none"))
    yield table(("Node class", "Advice", "Why", "Metadata to add"), rows)


def _uneven_hosts(catalog: Catalog, tests: Sequence[design.PlacementTest]) -> Iterator[str]:
    reaches = advice.uneven_reaches(catalog, ((test.flavor, test.hosts) for test in tests))
    if not reaches:
        return
    yield "### Hosts of different sizes"
    yield (
        "These flavors reach hosts of different sizes, and are not spread evenly over them. The weighers compare free "
        "amounts of memory, vCPUs and disk, not free shares. With positive multipliers the largest hosts fill first, "
        "while the others stay empty until the largest have no more free than they do. With negative ones the "
        "smallest fill first, and a class that packs is used only after those that spread."
    )
    rows = []
    for flavors, largest_in in reaches:
        largest = (f"{code(name)}: {', '.join(resources)}" for name, resources in largest_in.items() if resources)
        rows.append((_code_list(flavors), _code_list(largest_in), "<br>".join(largest)))
    yield table(("Flavors", "Node classes", "Largest hosts"), rows)
    remedies = [
        "Give each class flavors of its own.",
        "Raise `host_subset_size` above the number of large hosts, so that the scheduler draws from smaller ones too.",
    ]
    if catalog.release.nova >= (by_count := WEIGHERS_BY_NAME["NumInstancesWeigher"]).first:
        remedy = f"Set `{by_count.multiplier} = -4.0`, which outweighs the other three and prefers the fewest servers."
        remedies.append(
            remedy
            + ("" if catalog.scheduler.may_load(by_count) else f" It needs `{by_count.path}` in `weight_classes`.")
        )
    yield "To spread them over all of their hosts, do one of these:"
    yield "\n".join(f"- {remedy}" for remedy in remedies)


def _placement_tests(tests: Sequence[design.PlacementTest]) -> Iterator[str]:
    yield "## Placement tests"
    yield (
        "Once nova.conf has the options above, run these as an admin, "
        "with `IMAGE` set to a small image and `OS_COMPUTE_API_VERSION=2.86`. Remove each "
        "server with `openstack server delete`. `flavorctl verify` runs all of these tests, and also tries the hosts "
        "that must refuse each flavor."
    )
    for flavor, hosts, project, zone, may_use_unlisted_hosts in tests:
        if not (hosts or may_use_unlisted_hosts):
            yield f"{code(flavor)} has no test, as a boot with no options finds no host. `flavorctl explain` says why."
            continue
        expected = _code_list(compress_hosts(hosts)) or "a host that the catalog does not list"
        why = f". `default_schedule_zone` has none of its hosts, so the boot must name {code(zone)}" if zone else ""
        yield f"{code(flavor)} must land on {expected}{why}:"
        client = "openstack"
        if project and project.looks_like_rule:
            client += ' --os-project-id="$PROJECT"'
            yield f"Set `PROJECT` to the id of a project that matches {code(project.label)}."
        elif project:
            client += " " + option("os-project-name" if project.name else "os-project-id", project.name or project.id)
        server = "placement-test-" + re.sub(r"[^\w.-]", "-", visible(flavor), flags=re.ASCII)
        # Before 7.0, the client's `server create` does not find another project's private flavor by its name.
        choices = f'--flavor="$(openstack flavor show -f value -c id {operand(flavor)})"'
        choices += f" {option('availability-zone', zone)}" if zone else ""
        create = f'{client} server create {choices} --image="$IMAGE" --nic none --wait {server}'
        show = f"{client} server show -c status -c OS-EXT-SRV-ATTR:host -c fault {server}"
        yield fence((create, show), "bash")


def _targeting(catalog: Catalog, settings: design.SettingsAdvice) -> Iterator[str]:
    yield "## Aggregate filter or traits"
    specs, rows = design.targeting_specs(catalog), []
    for spec in specs:
        enforcer = AGGREGATE_FILTER if spec.needs_aggregate_filter else "Placement"
        rows.append((code(f"{spec.key}={spec.value}"), enforcer, _code_list(spec.flavors)))
    if rows:
        yield table(("Extra spec", "Enforced by", "Flavors"), rows)
    if any(spec.needs_aggregate_filter for spec in specs):
        yield (
            f"The specs that rely on {AGGREGATE_FILTER} are silently ignored if that filter is off. They send their "
            "own flavors to a class, but keep no other flavor out. Placement enforces traits with no filter, and an "
            "isolated aggregate could close a class even to flavors made outside this catalog. "
            "`flavorctl migrate --to traits` makes that change in two safe stages."
        )
    else:
        yield "No flavor targets hosts through the aggregate filter, so traits would change nothing."
    if flavors := _code_list(design.flavors_with_matched_unscoped_keys(catalog, settings)):
        yield (
            f"These flavors have keys without a namespace: {flavors}. While {AGGREGATE_FILTER} is on, it requires "
            "matching aggregate metadata for such keys. If you use only traits, you can turn the filter off."
        )


def _accepted_typos(catalog: Catalog) -> Iterator[str]:
    yield "## Misspellings that Nova would accept"
    yield (
        "Nova checks only the keys in its own namespaces, and no aggregate metadata. It would store each typo below "
        "without complaint, and the key would then not do its job. `flavorctl lint` catches a typo in one of Nova's "
        "keys or in a key of `custom_keys`, and any typo that leaves a flavor without a host."
    )
    rows = [(code(key), "flavor", _code_list(typos)) for key, typos in design.accepted_spec_typos(catalog).items()]
    rows += [(code(key), "aggregate", code(typo)) for key, typo in design.accepted_metadata_typos(catalog).items()]
    yield table(("Key", "On", "Accepted typos"), rows) if rows else "The catalog has no keys."
