"""Read single values, such as sizes and host ranges, and report the faults that the schema cannot find."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date

from flavorctl.catalog.dates import parse_day
from flavorctl.catalog.declared import ProjectRef
from flavorctl.catalog.document import Item
from flavorctl.catalog.patterns import compile_pattern
from flavorctl.errors import InputError
from flavorctl.findings import Finding, finding
from flavorctl.hostlist import MAX_HOSTS, TooManyHostsError, expand_hosts
from flavorctl.phrases import listing
from flavorctl.rules.catalog_files import DUPLICATE_NAME, INVALID_FIELD, LIMIT_EXCEEDED, UNDEFINED_NAME
from flavorctl.spelling import MAX_SUGGESTIONS, Typo, did_you_mean, nearest
from flavorctl.units import parse_size


@dataclass
class ValueReader:
    """It collects a finding for each faulty value, and returns a default in its place."""

    findings: list[Finding] = field(default_factory=list)
    hosts_left: int = MAX_HOSTS
    """How many more names the catalog's host ranges may expand to."""
    _suggestions: dict[tuple[str, str], str | None] = field(default_factory=dict)
    """The closest known name for each kind and undefined name. Only the first few get one, since the search is slow."""

    def invalid(self, item: Item, message: str, fix: str | None) -> None:
        where = item.key_location if isinstance(item.value, dict | list) else item.location
        self.findings.append(finding(INVALID_FIELD, where, message, fix))

    def duplicate(self, what: str, first: Item, second: Item) -> None:
        related = (("first defined here", first.key_location),)
        self.findings.append(finding(DUPLICATE_NAME, second.key_location, f"{what} is defined twice", related=related))

    def size(self, item: Item | None, unit: str, default: int = 0) -> int:
        if item is None:
            return default
        try:
            return parse_size(item.value, unit)
        except InputError as error:
            self.invalid(item, error.message, error.fix)
            return default

    def pattern(self, item: Item | None) -> str | None:
        if item is None:
            return None
        try:
            compile_pattern(item.value)
        except InputError as error:
            self.invalid(item, error.message, error.fix)
            return None
        return str(item.value)

    def hosts(self, entries: Iterable[Item], *, globs: bool = False) -> dict[str, Item]:
        hosts: dict[str, Item] = {}
        for entry in entries:
            try:
                names = expand_hosts(entry.value, self.hosts_left, globs=globs)
            except TooManyHostsError as error:
                self.findings.append(finding(LIMIT_EXCEEDED, entry.location, error.message))
                break
            except InputError as error:
                self.invalid(entry, error.message, error.fix)
            else:
                self.hosts_left -= len(names)
                hosts |= dict.fromkeys(names, entry)
        return hosts

    def defined(self, entries: Iterable[Item], known: Mapping[str, object], kind: str) -> list[str]:
        """The names in `entries` that are among `known`. Each other name is reported."""
        names = []
        for entry in entries:
            if entry.value in known:
                names.append(entry.value)
                continue
            if (kind, entry.value) not in self._suggestions and len(self._suggestions) < MAX_SUGGESTIONS:
                self._suggestions[kind, entry.value] = nearest(entry.value, known, 0.6)
            typo, fix = Typo(entry.value, self._suggestions.get((kind, entry.value))), None
            if known and (kind, entry.value) in self._suggestions:
                fix = did_you_mean(typo.meant, f"define it, or use {listing(known)}")
            message = f"there is no {kind} {entry.value}"
            self.findings.append(finding(UNDEFINED_NAME, entry.location, message, fix, typo=typo))
        return names

    def project(self, item: Item) -> ProjectRef:
        if isinstance(item.value, str):
            return ProjectRef(item.value, location=item.location)
        ref = ProjectRef(
            item.get("name"),
            item.get("domain"),
            item.get("id"),
            item.location,
            tag=item.get("tag"),
            until=self.day(item.entries().get("until")),
            optional=item.get("optional", False),
        )
        if fault := _fault_of_project(ref, item):
            self.invalid(item, *fault)
        return ref

    def day(self, item: Item | None) -> date | None:
        if item is None:
            return None
        try:
            return parse_day(item.value)
        except InputError as error:
            self.invalid(item, error.message, error.fix)
            return None

    def projects(self, owner: Item, access_lists: Mapping[str, tuple[ProjectRef, ...]]) -> tuple[ProjectRef, ...]:
        """The projects of an object's `access_lists` and `projects`, each once."""
        lists = self.defined(owner.elements("access_lists"), access_lists, "access list")
        listed = [project for name in lists for project in access_lists[name]]
        return tuple(dict.fromkeys([*listed, *map(self.project, owner.elements("projects"))]))


def _fault_of_project(ref: ProjectRef, item: Item) -> tuple[str, str] | None:
    """A message and a fix for fields that do not go together."""
    if ref.id and ref.name:
        return "a project is given by name or by id, not both", "keep one; put the other in a comment"
    if ref.id is not None and (ref.domain or ref.tag) and not ref.name:
        return "an id names one project, so it takes no domain or tag", "keep either the id or the others"
    if not (ref.id or ref.name or ref.domain or ref.tag):
        return "this entry names no project", "give it a name, id, domain or tag"
    if ref.tag and {",", "/"}.intersection(ref.tag):
        return f"no project can have the tag {ref.tag}: Keystone allows no , or / in one", "give each tag its own entry"
    # A name alone is always one project's, whatever signs it has.
    if ref.has_glob and not ref.domain and item.entries().keys() & {"tag", "until", "optional"}:
        return f"{ref.name} is a glob, which needs its domain", "add the domain, as in domain: Default"
    return None
