"""List the versions that one flavor can pass through between its old definition and its new one."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby, pairwise, product, takewhile

from flavorctl.model import Flavor
from flavorctl.nova.metadata import AGGREGATE_SPEC_PREFIX, split_values
from flavorctl.nova.names import fold
from flavorctl.nova.operators import alternatives, any_of, anything_but, excluded_value
from flavorctl.nova.request import PLACEMENT_KEY
from flavorctl.plan.diff import flavor_steps
from flavorctl.plan.ordering.scheduler_inputs import MAX_VALUE_LENGTH, SchedulerInputs
from flavorctl.plan.state import needs_replacing
from flavorctl.plan.steps import DeleteFlavor, FlavorStep, Grant, Revoke, SetDescription, SetSpecs, UnsetSpec

SpecValues = Mapping[str, str]

# This matches every host that has the metadata key at all, as the hosts of every class do.
_MATCH_ANY_VALUE = anything_but("flavorctl-changing-over")
# Asking for zero of one of these overrides the flavor's own size, so it is not the same as having no such spec.
_SIZE_RESOURCES = ("VCPU", "MEMORY_MB", "DISK_GB")
# Each spec that may be set on its own doubles the number of versions. Beyond this many, specs are set in groups.
_MAX_SPECS_SET_SEPARATELY = 4


class FlavorVersions:
    """The versions of one flavor, and which of them are one request apart.

    Versions are numbered. The old one is 0, and the new one is 1 unless it equals the old one. A version is None
    while the flavor is deleted.
    """

    def __init__(self, old: Flavor, new: Flavor | None) -> None:
        self.name, self.old, self.new = old.name, old, new
        self.versions: list[Flavor | None] = []
        self.successors: list[list[int]] = []
        """For each version, the versions that one request can turn it into. The usual one comes first."""
        self._numbers: dict[Hashable, int] = {}
        self.add(old)
        self.new_number = self.add(new)

    @property
    def changes(self) -> bool:
        return self.new_number != 0

    def add(self, version: Flavor | None) -> int:
        """Add a version unless it is there already, and return its number."""
        key = version and (
            needs_replacing(self.old, version),
            frozenset(version.extra_specs.items()),
            version.projects,
            version.description,
        )
        if key not in self._numbers:
            self._numbers[key] = len(self.versions)
            self.versions.append(version)
            self.successors.append([])
        return self._numbers[key]

    def add_path(self, versions: Iterable[Flavor | None]) -> None:
        """Add these versions, each as a successor of the one before it."""
        for source, target in pairwise(map(self.add, versions)):
            if target != source and target not in self.successors[source]:
                self.successors[source].append(target)

    def steps_between(self, source: int, target: int) -> list[FlavorStep]:
        if self.versions[target] is None:
            # The create comes in a later stage, so the delete carries the new definition for the recovery file.
            return [DeleteFlavor(self.name, self.new)]
        return flavor_steps(self.name, self.versions[source], self.versions[target])


def versions_after(flavor: Flavor, steps: Iterable[FlavorStep]) -> Iterator[Flavor]:
    """Yield the flavor as it is after each step of an update.

    A run of grants, of revokes, or of unsets of forbidden traits counts as one step. Such a run only widens or only
    narrows where the flavor lands, so it is safe throughout if it is safe at both its ends.
    """
    forbidden = {key for key, value in flavor.extra_specs.items() if key.startswith("trait") and value == "forbidden"}

    def run_key(numbered_step: tuple[int, FlavorStep]) -> Hashable:
        number, step = numbered_step
        joins_a_run = isinstance(step, Grant | Revoke) or (isinstance(step, UnsetSpec) and step.key in forbidden)
        return type(step) if joins_a_run else number

    for _, run in groupby(enumerate(steps), run_key):
        for _, step in run:
            flavor = _after_step(flavor, step)
        yield flavor


def _after_step(flavor: Flavor, step: FlavorStep) -> Flavor:
    match step:
        case Grant():
            return replace(flavor, projects=flavor.projects | {step.project_id})
        case Revoke():
            return replace(flavor, projects=flavor.projects - {step.project_id})
        case SetDescription():
            return replace(flavor, description=step.description)
        case SetSpecs():
            return replace(flavor, extra_specs={**flavor.extra_specs, **step.values})
        case UnsetSpec():
            return _without_specs(flavor, [step.key])
    return flavor


def _without_specs(flavor: Flavor, keys: Sequence[str]) -> Flavor:
    return replace(flavor, extra_specs={key: value for key, value in flavor.extra_specs.items() if key not in keys})


def versions_in_usual_order(old: Flavor, new: Flavor | None) -> FlavorVersions:
    """List the versions for the usual order of a flavor's steps: revoke, set specs, unset specs, grant.

    There is one variant, in which the request that sets specs also gives interim values to those that will be unset.
    """
    flavor = FlavorVersions(old, new)
    if new is None or needs_replacing(old, new):
        flavor.add_path([old, new])
    elif flavor.changes:
        steps = flavor_steps(old.name, old, new)
        flavor.add_path([old, *versions_after(old, steps)])
        if any(isinstance(step, SetSpecs) for step in steps) and (interim := _interim_values(old, new)):
            variant = [
                SetSpecs(step.name, {**step.values, **interim}) if isinstance(step, SetSpecs) else step
                for step in steps
            ]
            flavor.add_path([old, *versions_after(old, variant)])
    return flavor


def _interim_values(old: Flavor, new: Flavor) -> SpecValues:
    """Return values that stop the specs which are to be unset from holding the flavor to its old hosts.

    Nova cannot set one spec and unset another in the same request, but it can overwrite the second one. With these
    values, the flavor reaches no host that it will not reach once the specs are gone.
    """
    interim, kept = {}, set(map(fold, new.extra_specs))
    for key, value in old.extra_specs.items():
        if fold(key) not in kept and (last_value := _value_before_unsetting(key, value)):
            interim[key] = last_value
    return interim


def _value_before_unsetting(key: str, value: str) -> str | None:
    if key.startswith(AGGREGATE_SPEC_PREFIX):
        return _MATCH_ANY_VALUE
    if match := PLACEMENT_KEY.match(key):
        if match[1] == "trait" and value == "required":
            return "forbidden"
        if match[1] == "resources" and match[3] not in _SIZE_RESOURCES:
            return "0"
    return None


def is_interim_spec(key: str, value: str, one_end: str | None, other_end: str | None) -> bool:
    """Tell whether an apply may give a spec this value on its way between the two ends, in either direction."""
    if one_end is None or other_end is None:
        return (set_end := one_end or other_end) is not None and value == _value_before_unsetting(key, set_end)
    excluded, listed = {excluded_value(one_end), excluded_value(other_end)}, alternatives(value)
    return one_end != other_end and None not in excluded and listed is not None and excluded.isdisjoint(listed)


def versions_in_any_order(
    old: Flavor, new: Flavor | None, inputs: SchedulerInputs, max_versions: int
) -> FlavorVersions:
    """List the versions for all orders of a flavor's steps. If there are too many, fall back on the usual order."""
    flavor = versions_in_usual_order(old, new)
    if new is None or not flavor.changes:
        return flavor
    if needs_replacing(old, new):
        flavor.add_path([old, None, new])  # The flavor may stay deleted while hosts change.
        return flavor
    requests = _UpdateRequests(old, new, inputs)
    for version in flavor.versions:  # The loop also visits the versions that it appends.
        assert version
        for successor in requests.successors(version):
            flavor.add_path([version, successor])
        if len(flavor.versions) > max_versions:
            return versions_in_usual_order(old, new)
    return flavor


class _UpdateRequests:
    """Knows every request that takes some version of a flavor closer to its new definition."""

    def __init__(self, old: Flavor, new: Flavor, inputs: SchedulerInputs) -> None:
        self._new = new
        old_specs, new_specs = old.extra_specs, new.extra_specs
        changed = sorted(key for key in new_specs if old_specs.get(key) != new_specs[key])
        dropped = sorted(old_specs.keys() - new_specs.keys())
        sets_separately = sum(map(inputs.is_targeting_spec, changed)) <= _MAX_SPECS_SET_SEPARATELY

        def group_to_set(key: str) -> Hashable:
            if not inputs.is_targeting_spec(key):
                return ("hardware",)
            if sets_separately:
                return key
            return (old_specs.get(key), new_specs[key]) if key in inputs.trait_by_spec else ("metadata",)

        def group_to_unset(key: str) -> Hashable:
            return ("forbidden traits",) if key in inputs.trait_by_spec and old_specs[key] == "forbidden" else key

        self._values_by_group: list[Sequence[SpecValues]] = []
        """For each group of specs that are set together, the values that it can have in turn. The last are final."""
        for keys in _grouped(changed, group_to_set):
            final = {key: new_specs[key] for key in keys}
            interim = {
                key: value
                for key in keys
                if (value := _excluding_both(key, old_specs.get(key, ""), final[key], inputs))
            }
            self._values_by_group.append([interim, final] if interim else [final])
        self._interim_values = _interim_values(old, new) if changed else {}
        self._groups_to_unset = _grouped(dropped, group_to_unset)

    def successors(self, version: Flavor) -> Iterator[Flavor]:
        new_projects = self._new.projects
        if version.projects - new_projects:
            yield replace(version, projects=version.projects & new_projects)
        for specs in self._specs_after_one_set(version.extra_specs):
            yield replace(version, extra_specs=specs)
        for keys in self._groups_to_unset:
            yield _without_specs(version, keys)
        if version.extra_specs == self._new.extra_specs:  # Grants always wait until the specs are final.
            yield replace(self._new, projects=version.projects | new_projects)

    def _specs_after_one_set(self, specs: SpecValues) -> Iterator[SpecValues]:
        """One request can set any combination of the groups. An empty choice leaves a group as it is."""
        choices = [[*_values_not_yet_passed(values, specs), {}] for values in self._values_by_group]
        interim = {key: value for key, value in self._interim_values.items() if specs.get(key, value) != value}
        if len(interim) <= _MAX_SPECS_SET_SEPARATELY:
            choices += [[{}, {key: value}] for key, value in interim.items()]
        else:
            choices.append([{}, interim])
        for chosen in product(*choices):
            written = {**specs, **{key: value for values in chosen for key, value in values.items()}}
            if len(set(map(fold, written))) == len(written):  # MySQL cannot hold two spellings of one key.
                yield written


def _grouped(keys: Iterable[str], group_of: Callable[[str], Hashable]) -> list[list[str]]:
    groups: dict[Hashable, list[str]] = {}
    for key in keys:
        groups.setdefault(group_of(key), []).append(key)
    return list(groups.values())


def _values_not_yet_passed(values_in_turn: Sequence[SpecValues], specs: SpecValues) -> Iterator[SpecValues]:
    """Yield the values that come after those that `specs` has now, starting with the final ones."""
    return takewhile(lambda values: not values.items() <= specs.items(), reversed(values_in_turn))


def _excluding_both(spec: str, old_value: str, new_value: str, inputs: SchedulerInputs) -> str | None:
    """For a spec that changes from `s!= one` to `s!= other`, return an interim value that excludes both.

    Nova has no such operator, so the value lists the other values that aggregates have, or as many as fit.
    """
    excluded = [excluded_value(old_value), excluded_value(new_value)]
    if None in excluded or not spec.startswith(AGGREGATE_SPEC_PREFIX):
        return None
    key = spec.removeprefix(AGGREGATE_SPEC_PREFIX)
    aggregates = (*inputs.before.aggregates.values(), *inputs.after.aggregates.values())
    found = {value for aggregate in aggregates for value in split_values(aggregate.metadata.get(key, ""))}
    others = sorted(value for value in found if value not in excluded and len(value.split()) == 1)
    lists = (any_of(others[:length]) for length in range(1, len(others) + 1))
    return max(takewhile(lambda text: len(text) < MAX_VALUE_LENGTH, lists), key=len, default=None)
