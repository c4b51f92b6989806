"""The versions that one flavor can pass through between its old definition and its new one."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, groupby, pairwise, product

from flavorctl.catalog.pinning import AGGREGATE_SPEC
from flavorctl.model import Flavor
from flavorctl.nova.names import fold
from flavorctl.nova.request import PLACEMENT_KEY
from flavorctl.plan.diff import flavor_steps
from flavorctl.plan.ordering.scheduler_inputs import LONGEST_VALUE, Relevance
from flavorctl.plan.state import needs_replacing
from flavorctl.plan.values import Step

Specs = Mapping[str, str]

# Every host passes this that has the metadata key at all, as the hosts of every class do.
_ANY_VALUE = "s!= flavorctl-changing-over"
# A zero for one of these overrides the flavor's own size, so it does not stand for a missing key.
_SIZES = ("VCPU", "MEMORY_MB", "DISK_GB")
_MOST_PINS_APART = 4


class FlavorSteps:
    """A flavor's versions, numbered. The old one is 0, and the new one is 1 if it differs. None is a deleted flavor."""

    def __init__(self, old: Flavor, new: Flavor | None) -> None:
        self.old, self.new = old, new
        self.versions: list[Flavor | None] = []
        self.following: list[list[int]] = []
        """For each version, those that are one request away, the usual one first."""
        self._numbers: dict[Hashable, int] = {}
        self.number(old)
        self.last = self.number(new)

    def number(self, version: Flavor | None) -> int:
        """Adds the version if it is not there yet."""
        key = version and (
            needs_replacing(self.old, version),
            frozenset(version.extra_specs.items()),
            version.projects,
            version.description,
        )
        if key not in self._numbers:
            self._numbers[key] = len(self.versions)
            self.versions.append(version)
            self.following.append([])
        return self._numbers[key]

    def add_way(self, versions: Iterable[Flavor | None]) -> None:
        for one, other in pairwise(map(self.number, versions)):
            if other != one and other not in self.following[one]:
                self.following[one].append(other)

    def steps(self, one: int, other: int) -> list[Step]:
        steps = flavor_steps(self.old.name, self.versions[one], self.versions[other])
        if self.versions[other] is None:  # a delete that is apart from its create carries what the flavor is to become
            return [replace(steps[0], flavor=self.new)]
        return steps


def versions_after(flavor: Flavor, steps: Iterable[Step]) -> Iterator[Flavor]:
    """The flavor after each step of an update.

    A run of grants, of revokes, or of unsets of forbidden traits counts as one step. Each only widens or only narrows
    where the flavor lands, so it is safe throughout if it is safe at both ends.
    """
    forbidden = {key for key, value in flavor.extra_specs.items() if key.startswith("trait") and value == "forbidden"}

    def run_of(step: Step) -> object:
        widens = step.op == "unset_spec" and step.target in forbidden
        return step.op if widens or step.op in ("grant", "revoke") else id(step)

    for _, run in groupby(steps, run_of):
        for step in run:
            flavor = _written(flavor, step)
        yield flavor


def _written(flavor: Flavor, step: Step) -> Flavor:
    match step.op:
        case "grant":
            return replace(flavor, projects=flavor.projects | {str(step.target)})
        case "revoke":
            return replace(flavor, projects=flavor.projects - {step.target})
        case "set_description":
            return replace(flavor, description=step.target)
    specs = {**flavor.extra_specs, **step.values}
    return replace(flavor, extra_specs={k: v for k, v in specs.items() if k != step.target and v is not None})


def usual_route(old: Flavor, new: Flavor | None) -> FlavorSteps:
    """Revoke, set, unset, grant. The request that sets may also give stand-ins to the specs that are unset after it."""
    route = FlavorSteps(old, new)
    if new is None or needs_replacing(old, new):
        route.add_way([old, new])
    elif route.last:
        steps = flavor_steps(old.name, old, new)
        route.add_way([old, *versions_after(old, steps)])
        if any(step.op == "set_specs" for step in steps) and (stand_ins := _stand_ins(old, new)):
            steps = [replace(s, values={**s.values, **stand_ins}) if s.op == "set_specs" else s for s in steps]
            route.add_way([old, *versions_after(old, steps)])
    return route


def _stand_ins(old: Flavor, new: Flavor) -> Specs:
    """Nova cannot set one spec and unset another in one request, but it can overwrite the old one in that request.

    With these values, a flavor reaches no host that it will not reach once the keys are gone.
    """
    stand_ins, kept = {}, set(map(fold, new.extra_specs))
    for key, value in old.extra_specs.items():
        if fold(key) in kept:
            continue
        if key.startswith(AGGREGATE_SPEC):
            stand_ins[key] = _ANY_VALUE
        elif match := PLACEMENT_KEY.match(key):
            if match[1] == "trait" and value == "required":
                stand_ins[key] = "forbidden"
            elif match[1] == "resources" and match[3] not in _SIZES:
                stand_ins[key] = "0"
    return stand_ins


def widest_route(old: Flavor, new: Flavor | None, relevance: Relevance, most_versions: int) -> FlavorSteps:
    """The usual route, and as many other orders of the flavor's writes as `most_versions` has room for."""
    route = usual_route(old, new)
    if new is None or not route.last:
        return route
    if needs_replacing(old, new):
        route.add_way([old, None, new])
        return route
    requests = _Requests(old, new, relevance)
    for version in route.versions:  # the list grows meanwhile
        assert version
        for following in requests.after(version):
            route.add_way([version, following])
        if len(route.versions) > most_versions:
            return usual_route(old, new)
    return route


class _Requests:
    """Every write that takes some version of a flavor closer to its new definition."""

    def __init__(self, old: Flavor, new: Flavor, relevance: Relevance) -> None:
        self._new = new
        was, will_be = old.extra_specs, new.extra_specs
        changed = sorted(key for key in will_be if was.get(key) != will_be[key])
        dropped = sorted(was.keys() - will_be.keys())
        pins_apart = sum(map(relevance.is_pin, changed)) <= _MOST_PINS_APART

        def set_with(key: str) -> Hashable:
            if not relevance.is_pin(key):
                return None
            return key if pins_apart else (was.get(key), will_be[key]) if key in relevance.trait_specs else "metadata"

        self._to_set: list[Sequence[Specs]] = []
        """For each group of keys that are set together, the values that it can take, in their order."""
        for keys in _grouped(changed, {key: set_with(key) for key in changed}):
            final = {key: will_be[key] for key in keys}
            between = {k: value for k in keys if (value := _shunning_both(k, was.get(k), will_be[k], relevance))}
            self._to_set.append([between, final] if between else [final])
        self._stand_ins = _stand_ins(old, new) if changed else {}
        forbidden = {key for key in dropped if key in relevance.trait_specs and was[key] == "forbidden"}
        self._to_unset = _grouped(dropped, {key: None if key in forbidden else key for key in dropped})

    def after(self, version: Flavor) -> Iterator[Flavor]:
        specs, projects = version.extra_specs, self._new.projects
        if version.projects - projects:
            yield replace(version, projects=version.projects & projects)
        stand_ins = {key: value for key, value in self._stand_ins.items() if specs.get(key, value) != value}
        choices = [[*_still_to_come(values, specs), {}] for values in self._to_set]
        if len(stand_ins) <= _MOST_PINS_APART:
            choices += [[{}, {key: value}] for key, value in stand_ins.items()]
        else:
            choices.append([{}, stand_ins])
        for chosen in product(*choices):
            written = {**specs, **{key: value for values in chosen for key, value in values.items()}}
            if len(set(map(fold, written))) == len(written):  # MySQL cannot hold two spellings of a key
                yield replace(version, extra_specs=written)
        for keys in self._to_unset:
            yield replace(version, extra_specs={key: value for key, value in specs.items() if key not in keys})
        if specs == self._new.extra_specs:  # grants always wait for the specs
            yield replace(self._new, projects=version.projects | projects)


def _grouped(keys: Iterable[str], group_of: Mapping[str, Hashable]) -> list[list[str]]:
    groups: dict[Hashable, list[str]] = {}
    for key in keys:
        groups.setdefault(group_of[key], []).append(key)
    return list(groups.values())


def _still_to_come(values: Sequence[Specs], specs: Specs) -> Iterator[Specs]:
    """The last first."""
    for candidate in reversed(values):
        if candidate.items() <= specs.items():
            return
        yield candidate


def _shunning_both(spec: str, old: str | None, new: str | None, relevance: Relevance) -> str | None:
    """For a spec that changes from `s!= one` to `s!= other`: a list of the remaining values, which shuns both."""
    shunned = [value.removeprefix("s!= ") for value in (old, new) if value and value.startswith("s!= ")]
    if len(shunned) < 2 or not spec.startswith(AGGREGATE_SPEC):
        return None
    aggregates = (*relevance.before.aggregates.values(), *relevance.after.aggregates.values())
    values = {aggregate.metadata.get(spec.removeprefix(AGGREGATE_SPEC), "") for aggregate in aggregates}
    others = {piece.strip() for value in values for piece in value.split(",")}.difference(shunned)
    lists = accumulate(f"<or> {value} " for value in sorted(others) if len(value.split()) == 1)
    return max((text.rstrip() for text in lists if len(text) <= LONGEST_VALUE), key=len, default=None)
