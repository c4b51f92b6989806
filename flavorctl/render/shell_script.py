"""A catalog as the `openstack` commands that build it on a cloud that has none of it."""

import shlex
from collections.abc import Iterable, Iterator

from flavorctl.catalog.absent_hosts import absent_hosts
from flavorctl.catalog.declared import Catalog, DeclaredAggregate, ProjectRef
from flavorctl.catalog.desired import custom_traits_named, desired_cloud, reservation_metadata
from flavorctl.catalog.expected_cloud import normalized_url
from flavorctl.catalog.on_cloud import declared_release
from flavorctl.catalog.other_services import owning_service, service_owning_declared
from flavorctl.catalog.projects import current, granting_refs, project_refs
from flavorctl.errors import InputError
from flavorctl.model import Cloud, Flavor
from flavorctl.nova.keys.validation import nova_accepts
from flavorctl.nova.metadata import TENANT_KEY
from flavorctl.nova.releases import RELEASES, SUFFIXED_TENANT_KEYS, UNLIMITED_UNIFIED_LIMITS, releases_offering
from flavorctl.phrases import listing

_HEAD = """\
#!/usr/bin/env bash
# Needs admin credentials, python-openstackclient and osc-placement. It only creates: use `flavorctl apply` for changes.
set -euo pipefail
export OS_COMPUTE_API_VERSION=2.86 OS_PLACEMENT_API_VERSION=1.29"""

_ADD_TRAITS = """\
# add_traits AGGREGATE TRAIT...: for each member. `trait set` replaces a provider's list, so the old one is passed too.
add_traits() {
  local uuid providers provider traits
  uuid=$(openstack aggregate show -f value -c uuid "$1")
  providers=$(openstack resource provider list --member-of "$uuid" -f value -c uuid)
  for provider in $providers; do
    traits=$(openstack resource provider trait list -f value "$provider")
    # shellcheck disable=SC2046,SC2086  # trait names hold no blanks
    openstack resource provider trait set $(printf -- '--trait=%s ' $traits "${@:2}") "$provider" >/dev/null
  done
}"""

_DISCARD = """\
# `flavor create` sends the specs in its very next request, but succeeds even if Nova refuses them. So `flavor set`
# sends them again, and if that fails the flavor is deleted: a server that boots from it would never get its specs.
discard() {
  openstack flavor delete -- "$1"
  exit 1
}"""

# Sets Keystone's URL as normalized_url would spell it.
READ_AUTH_URL = r"""auth_url=$(openstack configuration show -f value -c auth.auth_url | tr '[:upper:]' '[:lower:]' |
  sed -E 's,/+$,,; s,/v3$,,; s,^(https://[^/]*):443(/|$),\1\2,; s,^(http://[^/]*):80(/|$),\1\2,')"""
READ_REGION = "region=$(openstack configuration show -f value -c region_name)"
_MICROVERSION = """\
interface=$(openstack configuration show -f value -c interface)
microversion=$(openstack versions show --service=compute --region-name="$region" --interface="$interface" \\
  -f value -c 'Max Microversion' | sed -n '/^2[.]/p' | sort -V | sed -n 1p)"""

_LIMITS_CLIENT = """\
# An older Keystone lets only a system-scoped admin write limits. Set SYSTEM_CLOUD to such a cloud of clouds.yaml there.
limits_client() {
  openstack ${SYSTEM_CLOUD:+"--os-cloud=$SYSTEM_CLOUD"} "$@"
}"""


def quote(text: str) -> str:
    """Quote one word for bash. Control characters are escaped, because people also read the script."""
    if text.isprintable():
        return shlex.quote(text)
    escaped = (c if c.isprintable() and c not in "\\'" else "".join(f"\\x{b:02x}" for b in c.encode()) for c in text)
    return f"$'{''.join(escaped)}'"


def command_line(words: Iterable[str]) -> str:
    return " ".join(map(quote, words))


def option(name: str, value: object) -> str:
    """With `=`, a value that starts with a dash is not taken for another option."""
    return f"--{name}={quote(str(value))}"


def operand(text: str) -> str:
    return f"-- {quote(text)}" if text.startswith("-") else quote(text)


def _properties(pairs: Iterable[tuple[str, str]]) -> list[str]:
    return [option("property", f"{key}={value}") for key, value in pairs]


def _command(start: str, words: Iterable[str], end: str) -> str:
    """The command on one line if it fits, or else with one option on each line."""
    parts = [start, *words, end]
    return " ".join(parts) if len(" ".join(parts)) <= 110 else " \\\n  ".join(parts)


def script(catalog: Catalog) -> str:
    if selecting := [name for name, each in catalog.aggregates.items() if each.selector]:
        message = f"a script cannot find the hosts of {listing(selecting)}, which `select` chooses in the cloud"
        raise InputError(message, "use `flavorctl apply`, or list the hosts")
    if rules := entries_that_need_the_cloud(catalog):
        message = f"a script cannot find the projects of {listing(rules)}, which only the cloud tells"
        raise InputError(message, "use `flavorctl apply`, or list the projects by name or id, without `optional`")
    desired = desired_cloud(catalog)
    variables = {label: f"project_{n}" for n, label in enumerate(desired.projects, 1)}
    keys = [*(f.extra_specs for f in desired.flavors.values()), *(a.metadata for a in catalog.aggregates.values())]
    on_hosts = {trait for declared in catalog.aggregates.values() for trait in catalog.traits_of(declared)}
    traits = sorted(on_hosts.union(*map(custom_traits_named, keys)))
    aggregates = {f"aggregate_{n}": declared for n, declared in enumerate(_reserving_first(catalog), 1)}
    release_check, limits = list(_expected_release(catalog, desired)), list(_unified_limits(desired, variables))
    blocks = [
        [_HEAD],
        _expected_day(current(granting_refs(catalog))),
        _expected_cloud(catalog),
        [READ_REGION] if (release_check or limits) and not catalog.expect.get("region") else [],
        release_check,
        list({ref.label: _project(ref, variables[ref.label]) for ref in project_refs(catalog)}.values()),
        limits,
        [f"openstack trait create {quote(trait)}" for trait in traits],
        [_ADD_TRAITS] if on_hosts else [],
        *(_aggregate(catalog, declared, name, variables) for name, declared in aggregates.items()),
        _host_traits(catalog, aggregates),
        [_DISCARD] if any(flavor.extra_specs for flavor in desired.flavors.values()) else [],
        *(_flavor(catalog, flavor, variables) for flavor in desired.flavors.values() if not owning_service(flavor)),
        _quotas(desired, variables),
    ]
    return "\n\n".join(filter(None, map("\n".join, blocks))) + "\n"


def entries_that_need_the_cloud(catalog: Catalog) -> set[str]:
    grants = current(granting_refs(catalog))
    return {ref.label for ref in grants if ref.optional or ref.tag is not None or not (ref.name or ref.id)}


def notes_on_globs(catalog: Catalog) -> Iterator[str]:
    """Keystone allows the signs of a glob in a name, so only the cloud tells whether such a script can work."""
    if globs := {ref.label for ref in current(granting_refs(catalog)) if ref.looks_like_rule}:
        yield (
            f"the script expands no glob, and looks {listing(globs)} up by that very name. If no project has the name, "
            "it stops before its first write, and only apply can build this catalog"
        )


def _expected_day(grants: Iterable[ProjectRef]) -> Iterator[str]:
    if last_day := min((ref.until for ref in grants if ref.until), default=None):
        refusal = f'echo "a grant in this script ended on {last_day}: render it again" >&2; exit 1'
        yield f"(( $(date -u +%Y%m%d) <= {last_day:%Y%m%d} )) ||\n  {{ {refusal}; }}"


def _expected_cloud(catalog: Catalog) -> Iterator[str]:
    auth_url, region = catalog.expect.get("auth_url"), catalog.expect.get("region")
    for name, read, wanted in (
        ("auth_url", READ_AUTH_URL, auth_url and normalized_url(auth_url)),
        ("region", READ_REGION, region),
    ):
        if wanted:
            yield read
            refusal = f'echo "the {name} is ${name}, and cloud.expect wants" {quote(wanted)} >&2; exit 1'
            yield f"[[ ${name} == {quote(wanted)} ]] ||\n  {{ {refusal}; }}"


def _expected_release(catalog: Catalog, desired: Cloud) -> Iterator[str]:
    """An older Nova takes the newer forms of tenant keys and limits, and then opens the hosts or refuses every boot."""
    relied_on = {
        SUFFIXED_TENANT_KEYS: any(declared.projects for declared in catalog.aggregates.values()),
        UNLIMITED_UNIFIED_LIMITS: bool(desired.quotas.limits),
    }
    features = [feature for feature, is_used in relied_on.items() if is_used and feature.is_in(catalog.release.nova)]
    if not features:
        return
    # Two releases may share a microversion. As in a plan, the older one counts unless the other is declared.
    oldest = next(
        release
        for release in RELEASES
        if all(feature.is_in(release.nova) for feature in features)
        and release in (declared_release(catalog), releases_offering(release.microversion)[0])
    )
    refusal = (
        f"the compute API's version is ${{microversion:-unknown}}, and this script needs {oldest.microversion}"
        f" ({oldest.number}): set cloud.release to the cloud's, and render it again"
    )
    yield _MICROVERSION
    yield f"""printf '%s\\n' {oldest.microversion} "$microversion" | sort -CV ||"""
    yield f'  {{ echo "{refusal}" >&2; exit 1; }}'


def _project(ref: ProjectRef, variable: str) -> str:
    if ref.name is None:
        return f"{variable}={quote(str(ref.id))}"
    domain = [option("domain", ref.domain)] if ref.domain else []
    return f"{variable}=$({_command('openstack project show -f value -c id', domain, operand(ref.name))})"


def _reserving_first(catalog: Catalog) -> list[DeclaredAggregate]:
    """Aggregates that reserve hosts come first, so that no other aggregate's metadata attracts flavors to those."""
    exclusive = {each.aggregate for each in catalog.node_classes.values() if each.exclusive}
    own = (each for each in catalog.aggregates.values() if not service_owning_declared(each, None))
    return sorted(own, key=lambda each: not (each.projects or each.name in exclusive))


def _host_traits(catalog: Catalog, aggregates: dict[str, DeclaredAggregate]) -> Iterator[str]:
    """A trait attracts the flavors that require it, so hosts get their traits after every aggregate is complete."""
    for variable, declared in aggregates.items():
        if traits := catalog.traits_of(declared):
            yield f'add_traits "${variable}" {" ".join(map(quote, traits))}'


def _aggregate(
    catalog: Catalog, declared: DeclaredAggregate, variable: str, variables: dict[str, str]
) -> Iterator[str]:
    """The metadata comes before the hosts, so that each host is reserved by the request that adds it."""
    zone = [option("zone", declared.availability_zone)] if declared.availability_zone else []
    yield f"{variable}=$({_command('openstack aggregate create -f value -c id', zone, operand(declared.name))})"
    ids = list(dict.fromkeys(f"${{{variables[ref.label]}}}" for ref in current(declared.projects)))
    tenants = reservation_metadata(catalog, declared, ids)
    if len(ids) > 1 and TENANT_KEY in tenants:  # in the order that apply would write
        listed = " ".join(f'"{project}"' for project in ids)
        tenants[TENANT_KEY] = f"$(printf '%s\\n' {listed} | LC_ALL=C sort | paste -sd, -)"
    words = [
        *_properties(declared.metadata.items()),
        *(f'--property="{key}={value}"' for key, value in tenants.items()),
    ]
    if words:
        yield _command("openstack aggregate set", words, f'"${variable}"')
    absent = absent_hosts(catalog)
    for host in sorted(declared.hosts or ()) if declared.manage_hosts else ():
        add = f'openstack aggregate add host "${variable}" {operand(host)} >/dev/null'
        if host in absent:
            yield f"present=$(openstack compute service list --service=nova-compute {option('host', host)} -f value)"
        yield f"[[ -z $present ]] || {add}" if host in absent else add


def _flavor(catalog: Catalog, flavor: Flavor, variables: dict[str, str]) -> Iterator[str]:
    """All the specs go in one request, so that the flavor never has only some of them."""
    fields = ("vcpus", "ram", "disk", "ephemeral", "swap", "id", "description")
    words = [option(field, getattr(flavor, field)) for field in fields if getattr(flavor, field)]
    words += [] if flavor.public else ["--private"]
    validated = all(nova_accepts(key, value, catalog.release) for key, value in flavor.extra_specs.items())
    client = "openstack" if validated else "openstack --os-compute-api-version 2.85"
    if flavor.extra_specs:
        yield _command("specs=(", _properties(flavor.extra_specs.items()), ")")
        words.append('"${specs[@]}"')
    yield f"flavor=$({_command(f'{client} flavor create -f value -c id', words, operand(flavor.name))})"
    target = '-- "$flavor"' if (flavor.id or "").startswith("-") else '"$flavor"'
    if flavor.extra_specs:
        yield f'{client} flavor set "${{specs[@]}}" {target} || discard "$flavor"'
    for project in sorted(flavor.projects) if catalog.flavors[flavor.name].manage_projects else ():
        yield f'openstack flavor set --project="${variables[project]}" {target}'


def _quotas(desired: Cloud, variables: dict[str, str]) -> Iterator[str]:
    for project, limits in desired.quotas.nova.items():
        if limits:
            words = [option(name, limit) for name, limit in limits.items()]
            yield _command("openstack quota set --force", words, f'"${variables[project]}"')


def _unified_limits(desired: Cloud, variables: dict[str, str]) -> Iterator[str]:
    """These are the script's first writes, so that it can be run again if Keystone refuses the credentials' scope."""
    if not desired.quotas.limits:
        return
    yield _LIMITS_CLIENT
    # Before 9.0, the client's limit commands take a service's name or id, but not its type.
    yield "service=$(openstack service show -f value -c id compute)"
    scope = '--service="$service" --region="$region"'
    yield f"registered=$(limits_client registered limit list {scope} -f value -c 'Resource Name')"
    for name, default in desired.quotas.registered.items():
        create = f"limits_client registered limit create {scope} {option('default-limit', default)} {quote(name)}"
        yield f'grep -qxF {quote(name)} <<<"$registered" ||\n  {create} >/dev/null'
    for project, limits in desired.quotas.limits.items():
        for name, limit in limits.items():
            words = [f'--project="${variables[project]}"', option("resource-limit", limit)]
            yield _command(f"limits_client limit create {scope}", words, f"{quote(name)} >/dev/null")
