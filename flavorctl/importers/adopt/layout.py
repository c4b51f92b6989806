"""Write an adopted cloud as the text of a catalog's files."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from flavorctl.catalog.editing import Block, commented, document, node_class_value
from flavorctl.catalog.families import MAX_GENERATED_FLAVORS
from flavorctl.catalog.nodes import nodes_by_host
from flavorctl.catalog.pinning import given_traits
from flavorctl.hostlist import compress_hosts
from flavorctl.importers.adopt.confirmation import ConfirmedClasses
from flavorctl.importers.adopt.entries import ProjectSpelling, aggregate_fields, without
from flavorctl.importers.adopt.flavor_sections import FlavorSections, chosen_id
from flavorctl.importers.adopt.ignore_entries import Ignores, ignore_field
from flavorctl.importers.adopt.node_classes import ClassGuess
from flavorctl.importers.adopt.sharing import ProjectListUser, find_access_lists
from flavorctl.importers.hardware import bare_metal_class, hardware_of
from flavorctl.importers.naming import can_list_hosts, family, natural_order, slug
from flavorctl.importers.read_back import ROOT_FILE, fits_in_a_file
from flavorctl.importers.settings import CloudSection, cloud_section
from flavorctl.importers.source import ImportSource
from flavorctl.lint.keys.extra_specs import check_specs
from flavorctl.model import Aggregate, Flavor, Node
from flavorctl.nova.metadata import is_tenant_key, split_values, tenant_entries
from flavorctl.rules.keys import UNDECLARED_KEY, VENDOR_KEY

_MOST_IN_ONE_FILE = 40
_FEWEST_FOR_A_FILE = 5
_SITE_KEYS = (UNDECLARED_KEY, VENDOR_KEY)
_HEADER = ("Written by `flavorctl import`, and yours to edit.", "`flavorctl plan` shows what an edit would change.")
_UNSTATED = (
    "`manage_projects`, `manage_description` and `manage_metadata` are false where the source did not say, so that "
    "apply leaves those parts alone. To take one over, write down what the cloud has, and remove that line."
)

_SectionEntry = tuple[str, str, Any]
"""A section, a name in it, and what is written under that name."""


@dataclass(frozen=True)
class CatalogLayout:
    source: ImportSource
    """Its cloud holds only the objects that are adopted."""
    settings: CloudSection
    classes: ConfirmedClasses
    new_classes: Mapping[str, Sequence[Node]] = field(default_factory=dict)
    unmanaged: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    quotas: Mapping[str, Mapping[str, object]] = field(default_factory=dict)
    """The fields of each project's entry, by its id."""

    def files(self, ignores: Ignores) -> dict[str, str]:
        """Return each file's text by its path in the folder. The root file comes last."""
        files = self._files(ignores, with_families=len(self.source.cloud.flavors) <= MAX_GENERATED_FLAVORS)
        # A family cannot be split over several files.
        return files if all(map(fits_in_a_file, files.values())) else self._files(ignores, with_families=False)

    def _files(self, ignores: Ignores, with_families: bool) -> dict[str, str]:
        flavors = self.source.cloud.flavors
        fields = {name: self._flavor_fields(flavor) for name, flavor in flavors.items()}
        written = FlavorSections(flavors.values(), fields, self._specs, ignores, self._grants, with_families)
        root, profiles = self._root(ignores), written.profiles()
        sections = {"families": written.families(), "flavors": written.flavors()}
        quotas = {"quotas": self._quota_entries()}
        if max(len(flavors), len(self.quotas)) <= _MOST_IN_ONE_FILE:
            whole = document(root | {"profiles": profiles} | sections | quotas, *self._header)
            if fits_in_a_file(whole):
                return {ROOT_FILE: whole}
        groups: dict[str, list[_SectionEntry]] = {}
        for section, entries in sections.items():
            for name, entry in entries.items():
                first = written.found_families[name].members[0].flavor if section == "families" else name
                groups.setdefault(self._file_of[first], []).append((section, name, entry))
        parts = _in_files("profiles", [("profiles", *each) for each in profiles.items()])
        for group, own in groups.items():
            parts |= _in_files(f"flavors/{group}", own)
        if self.quotas:
            parts["quotas.yaml"] = document(quotas)
        return parts | {ROOT_FILE: document(root | {"include": sorted(parts)}, *self._header)}

    def allowed_projects(self, hosts: frozenset[str]) -> frozenset[str]:
        """Return the projects that the source reserves these hosts for, if they are the same for every host.

        Only a filter can enforce a class's `projects`, so return none while the filters are unknown.
        """
        lists = {self.source.allowed_projects.get(host, frozenset()) for host in hosts}
        return lists.pop() if len(lists) == 1 and self.settings.knows_scheduler else frozenset()

    @property
    def _header(self) -> list[str]:
        source = self.source
        unstated = source.unstated_projects or source.unstated_descriptions or source.unstated_metadata
        return [*_HEADER, *([_UNSTATED] if unstated else [])]

    def _root(self, ignores: Ignores) -> dict[str, Any]:
        guesses = self.classes.guesses
        kinds = Counter(guess.pinning for guess in guesses.values() if guess.pinning and not guess.resource_class)
        pinning = kinds.most_common(1)[0][0] if kinds else "traits"
        classes = {name: self._class(guesses[name], pinning, ignores) for name in sorted(guesses, key=natural_order)}
        for name, nodes in self.new_classes.items():
            hosts = frozenset(node.host for node in nodes)
            fields = self._hosts(hosts) | self._grants(self.allowed_projects(hosts)) | self._hardware(nodes)
            classes[name] = Block(fields | ignore_field(ignores.get(("aggregate", name), {})))
        of_classes = {guess.aggregate.name for guess in guesses.values()}
        aggregates = {
            name: self._aggregate(aggregate, {}) | ignore_field(ignores.get(("aggregate", name), {}))
            for name, aggregate in sorted(
                self.source.cloud.aggregates.items(), key=lambda entry: natural_order(entry[0])
            )
            if name not in of_classes
        }
        keys = "These are the site's own keys. Give one `values` or a `pattern`, and lint checks its values too."
        return {
            "version": 1,
            "include": [],
            "cloud": cloud_section(self.settings, pinning),
            "policy": ignore_field(ignores.get(None, {})),
            "unmanaged": {kind: patterns for kind, patterns in self.unmanaged.items() if patterns},
            "custom_keys": commented({key: {} for key in self._custom_keys}, keys),
            "access_lists": {name: self._spelling.of_all(projects) for projects, name in self._access_lists.items()},
            "node_classes": classes,
            "aggregates": aggregates,
        }

    def _class(self, guess: ClassGuess, pinning: str, ignores: Ignores) -> Block:
        aggregate = guess.aggregate
        generated_tenant_keys = tenant_entries(aggregate.metadata.items()) if guess.projects else {}
        fields = self._aggregate(aggregate, {**self.classes.metadata[aggregate.name], **generated_tenant_keys})
        fields |= guess.catalog_fields(pinning) | self._grants(guess.projects or self.allowed_projects(aggregate.hosts))
        nodes = [node for host in sorted(aggregate.hosts) for node in self._nodes.get(host, ())]
        fields |= self._hardware([node for node in nodes if bare_metal_class(node) == guess.resource_class])
        return Block(fields | ignore_field(ignores.get(("aggregate", aggregate.name), {})))

    def _aggregate(self, aggregate: Aggregate, generated: Mapping[str, str]) -> dict[str, Any]:
        fields = self._hosts(aggregate.hosts) | aggregate_fields(aggregate, generated)
        metadata = fields.pop("metadata", {})
        if aggregate.name in self.source.unstated_metadata:
            fields["manage_metadata"] = False
        if metadata := {key: self._with_project_names(key, value) for key, value in metadata.items()}:
            fields["metadata"] = Block(metadata) if len(metadata) > 1 else metadata
        return fields

    def _with_project_names(self, key: str, value: str) -> Any:
        """Put the projects' names in a comment above a tenant key, which holds only their ids."""
        ids = split_values(value) if is_tenant_key(key) else []
        names = [self._spelling.directory.label(project) for project in ids]
        return commented(value, ", ".join(names)) if names != ids else value

    def _hosts(self, hosts: frozenset[str]) -> dict[str, Any]:
        # A file that names no host says nothing about them, and `hosts: []` would empty the aggregate.
        if not can_list_hosts(hosts) or not (hosts or self.source.cloud.auth_url or self.source.foreign_members):
            return {}
        return {"hosts": compress_hosts(hosts)} | ({"manage_hosts": False} if self.source.foreign_members else {})

    def _hardware(self, nodes: Sequence[Node]) -> dict[str, Any]:
        known = [node for node in nodes if node.has_provider]
        hardware = hardware_of(known, self.settings.release, self._managed_traits, self._needs_capabilities)
        return {"hardware": hardware} if hardware else {}

    def _flavor_fields(self, flavor: Flavor) -> dict[str, Hashable]:
        """None stands for a field that is not written."""
        source, classes = self.source, self.classes.of_flavor.get(flavor.name, ())
        return {
            "id": (flavor.id if source.keep_ids else chosen_id(flavor)) or None,
            "description": flavor.description or None,
            "node_class": node_class_value(classes) or None,
            **{name: getattr(flavor, name) for name in ("vcpus", "ram", "disk", "ephemeral", "swap", "public")},
            "grants": flavor.projects or None,
            "manage_projects": False if flavor.name in source.unstated_projects and not flavor.public else None,
            "manage_description": False if flavor.name in source.unstated_descriptions else None,
        }

    def _quota_entries(self) -> list[dict[str, object]]:
        spelling = self._spelling
        return [{"project": spelling.of(project), **self.quotas[project]} for project in spelling.in_order(self.quotas)]

    def _grants(self, projects: frozenset[str]) -> dict[str, Any]:
        if projects in self._access_lists:
            return {"access_lists": [self._access_lists[projects]]}
        return {"projects": self._spelling.of_all(projects)} if projects else {}

    @cached_property
    def _spelling(self) -> ProjectSpelling:
        return ProjectSpelling(self.source.cloud.projects)

    @cached_property
    def _managed_traits(self) -> frozenset[str]:
        """The traits that the catalog gives to hosts, which are therefore not part of their hardware."""
        return self.classes.traits.union(
            *(given_traits(each.metadata) for each in self.source.cloud.aggregates.values())
        )

    @cached_property
    def _nodes(self) -> dict[str, list[Node]]:
        return nodes_by_host(self.source.cloud)

    @cached_property
    def _specs(self) -> dict[str, dict[str, str]]:
        """Each flavor's specs, without those that node classes generate."""
        flavors = self.source.cloud.flavors
        return {name: without(flavors[name].extra_specs, self.classes.specs[name]) for name in sorted(flavors)}

    @cached_property
    def _needs_capabilities(self) -> bool:
        keys = (key for specs in self._specs.values() for key in specs)
        return any(key.startswith(("capabilities:", "hw:maxphysaddr")) for key in keys) or self.source.group_by_hardware

    @cached_property
    def _access_lists(self) -> dict[frozenset[str], str]:
        private = [flavor for flavor in self.source.cloud.flavors.values() if not flavor.public]
        users = [
            *(
                ProjectListUser(f.projects, ("-".join(self.classes.of_flavor.get(f.name, ())), family(f.name)))
                for f in private
            ),
            *(ProjectListUser(guess.projects, (name, "")) for name, guess in self.classes.guesses.items()),
        ]
        return find_access_lists(users, {p: self._spelling.directory.label(p) for user in users for p in user.projects})

    @cached_property
    def _custom_keys(self) -> list[str]:
        problems = (problem for specs in self._specs.values() for problem in check_specs(specs, self.settings.release))
        return sorted({problem.key for problem in problems if problem.key and problem.rule in _SITE_KEYS})

    @cached_property
    def _file_of(self) -> dict[str, str]:
        """A flavor goes in the file of its node class or its family, if that file would have enough flavors."""
        groups = {
            name: slug("-".join(self.classes.of_flavor.get(name, ()))) or family(name)
            for name in self.source.cloud.flavors
        }
        sizes = Counter(groups.values())
        return {
            name: group if group and sizes[group] >= _FEWEST_FOR_A_FILE else "other" for name, group in groups.items()
        }


def _in_files(stem: str, entries: Sequence[_SectionEntry]) -> dict[str, str]:
    """Write the entries to a file, or to numbered files if one would be too large to read back."""

    def texts(own: Sequence[_SectionEntry]) -> list[str]:
        sections: dict[str, dict[str, Any]] = {}
        for section, name, entry in own:
            sections.setdefault(section, {})[name] = entry
        text, half = document(sections), len(own) // 2
        return [text] if fits_in_a_file(text) or not half else [*texts(own[:half]), *texts(own[half:])]

    parts = texts(entries) if entries else []
    return {f"{stem}{f'.{number}' if number > 1 else ''}.yaml": text for number, text in enumerate(parts, 1)}
