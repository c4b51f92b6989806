"""Write an adopted cloud as the text of a catalog's files."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from flavorctl.catalog.declared import ProjectRef
from flavorctl.catalog.editing import Block, commented, document
from flavorctl.catalog.nodes import nodes_by_host
from flavorctl.catalog.pinning import GIVEN_TRAIT_KEY, given_traits
from flavorctl.catalog.projects import ProjectDirectory
from flavorctl.hostlist import compress_hosts
from flavorctl.importers.adopt.confirmation import ConfirmedClasses
from flavorctl.importers.adopt.node_classes import CUSTOM_TRAIT, ClassGuess
from flavorctl.importers.adopt.sharing import ProjectListUser, SharedSpecs, find_access_lists, find_profiles
from flavorctl.importers.hardware import bare_metal_class, hardware_of
from flavorctl.importers.naming import can_list_hosts, family, natural_order, slug
from flavorctl.importers.read_back import ROOT_FILE, fits_in_a_file
from flavorctl.importers.settings import CloudSection, cloud_section
from flavorctl.importers.source import ImportSource
from flavorctl.lint.keys.extra_specs import check_specs
from flavorctl.model import Aggregate, Flavor, Node
from flavorctl.nova.metadata import is_tenant_key, split_values, tenant_entries
from flavorctl.rules.keys import UNDECLARED_KEY, VENDOR_KEY
from flavorctl.units import format_size

_MOST_IN_ONE_FILE = 40
_FEWEST_FOR_A_FILE = 5
_SITE_KEYS = (UNDECLARED_KEY, VENDOR_KEY)
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_PROJECT_ID = re.compile(r"[0-9a-f]{32}")
_HEADER = "Written by `flavorctl import`, and yours to edit. `flavorctl plan` shows what an edit would change."
_UNSTATED = (
    "`manage_projects`, `manage_description` and `manage_metadata` are false where the source did not say, so that "
    "apply leaves those parts alone. To take one over, write down what the cloud has, and remove that line."
)

IgnoreOwner = tuple[str, str] | None
"""The kind and name of a flavor or aggregate, or None for the catalog's policy."""
IgnoreKey = tuple[str, str | None]
"""A rule's id, and the key that its finding is about if it has one."""
Ignores = Mapping[IgnoreOwner, Mapping[IgnoreKey, Sequence[str]]]
"""Each owner's `ignore` entries, with their comments."""


@dataclass(frozen=True)
class CatalogLayout:
    source: ImportSource
    """Its cloud holds only the objects that are adopted."""
    settings: CloudSection
    classes: ConfirmedClasses
    new_classes: Mapping[str, Sequence[Node]] = field(default_factory=dict)
    unmanaged: Mapping[str, Sequence[Any]] = field(default_factory=dict)

    def files(self, ignores: Ignores) -> dict[str, str]:
        """Return each file's text by its path in the folder. The root file comes last."""
        cloud = self.source.cloud
        flavors = {
            flavor.name: self._flavor(flavor, ignores) for flavor in sorted(cloud.flavors.values(), key=_flavor_order)
        }
        profiles = {name: {"extra_specs": Block(profile.specs)} for name, profile in self._profiles.items()}
        root = self._root(ignores)
        if len(flavors) <= _MOST_IN_ONE_FILE:
            whole = document(root | {"profiles": profiles, "flavors": flavors}, *self._header)
            if fits_in_a_file(whole):
                return {ROOT_FILE: whole}
        groups: dict[str, dict[str, Any]] = {}
        for name, entry in flavors.items():
            groups.setdefault(self._file_of[name], {})[name] = entry
        parts = _in_files("profiles", "profiles", profiles)
        for group, entries in groups.items():
            parts |= _in_files(f"flavors/{group}", "flavors", entries)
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
        return [_HEADER, *([_UNSTATED] if unstated else [])]

    def _root(self, ignores: Ignores) -> dict[str, Any]:
        guesses = self.classes.guesses
        kinds = Counter(guess.pinning for guess in guesses.values() if guess.pinning and not guess.resource_class)
        pinning = kinds.most_common(1)[0][0] if kinds else "traits"
        classes = {name: self._class(guesses[name], pinning, ignores) for name in sorted(guesses, key=natural_order)}
        for name, nodes in self.new_classes.items():
            hosts = frozenset(node.host for node in nodes)
            fields = self._hosts(hosts) | self._grants(self.allowed_projects(hosts)) | self._hardware(nodes)
            classes[name] = Block(fields | _ignore_field(ignores, "aggregate", name))
        of_classes = {guess.aggregate.name for guess in guesses.values()}
        aggregates = {
            name: self._aggregate(aggregate, {}) | _ignore_field(ignores, "aggregate", name)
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
            "policy": _ignore_field(ignores),
            "unmanaged": {kind: patterns for kind, patterns in self.unmanaged.items() if patterns},
            "custom_keys": commented({key: {} for key in self._custom_keys}, keys),
            "access_lists": {name: self._projects(projects) for projects, name in self._access_lists.items()},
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
        return Block(fields | _ignore_field(ignores, "aggregate", aggregate.name))

    def _aggregate(self, aggregate: Aggregate, generated: Mapping[str, str]) -> dict[str, Any]:
        fields = self._hosts(aggregate.hosts)
        if aggregate.availability_zone:
            fields["availability_zone"] = aggregate.availability_zone
        traits = sorted(filter(CUSTOM_TRAIT.fullmatch, given_traits(aggregate.metadata)))
        if traits:
            fields["traits"] = traits
        if aggregate.name in self.source.unstated_metadata:
            fields["manage_metadata"] = False
        implied = {GIVEN_TRAIT_KEY + trait: "given" for trait in traits} | dict(generated)
        if metadata := _without(aggregate.metadata, implied):
            fields["metadata"] = Block({key: self._with_project_names(key, value) for key, value in metadata.items()})
        return fields

    def _with_project_names(self, key: str, value: str) -> Any:
        """Put the projects' names in a comment above a tenant key, which holds only their ids."""
        ids = split_values(value) if is_tenant_key(key) else []
        names = [self._directory.label(project) for project in ids]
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

    def _flavor(self, flavor: Flavor, ignores: Ignores) -> dict[str, Any]:
        classes, profiles = self.classes.of_flavor.get(flavor.name, ()), self._profiles_of.get(flavor.name, [])
        shared = {key: value for name in profiles for key, value in self._profiles[name].specs.items()}
        fields = {
            "id": None if _UUID.fullmatch(flavor.id or "") and not self.source.keep_ids else flavor.id,
            "description": flavor.description,
            "node_class": classes[0] if len(classes) == 1 else classes,
            "vcpus": flavor.vcpus,
            "ram": format_size(flavor.ram, "MiB"),
            "disk": flavor.disk and format_size(flavor.disk, "GiB"),
            "ephemeral": flavor.ephemeral and format_size(flavor.ephemeral, "GiB"),
            "swap": flavor.swap and format_size(flavor.swap, "MiB"),
            "profiles": profiles,
        }
        entry: dict[str, Any] = {name: value for name, value in fields.items() if value}
        if not flavor.public:
            entry |= self._grants(flavor.projects) or {"public": False}
            if flavor.name in self.source.unstated_projects:
                entry["manage_projects"] = False
        if flavor.name in self.source.unstated_descriptions:
            entry["manage_description"] = False
        if specs := _without(self._specs[flavor.name], shared):
            entry["extra_specs"] = Block(specs)
        return entry | _ignore_field(ignores, "flavor", flavor.name)

    def _grants(self, projects: frozenset[str]) -> dict[str, Any]:
        if projects in self._access_lists:
            return {"access_lists": [self._access_lists[projects]]}
        return {"projects": self._projects(projects)} if projects else {}

    def _projects(self, ids: frozenset[str]) -> list[Any]:
        return [self._project(each) for each in sorted(ids, key=lambda each: (self._directory.label(each), each))]

    def _project(self, project_id: str) -> Any:
        """Return the shortest spelling that identifies the project."""
        project = self.source.cloud.projects.get(project_id)
        if project is None:
            return {"id": project_id} if _PROJECT_ID.fullmatch(project_id) else project_id
        if self._directory.id_of(ProjectRef(project.name)) == project_id:
            return project.name
        if self._directory.id_of(ProjectRef(project.name, project.domain)) == project_id:
            return {"name": project.name, "domain": project.domain}
        return {"id": project_id}

    @cached_property
    def _directory(self) -> ProjectDirectory:
        return ProjectDirectory(self.source.cloud.projects)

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
        return {name: _without(flavors[name].extra_specs, self.classes.specs[name]) for name in sorted(flavors)}

    @cached_property
    def _needs_capabilities(self) -> bool:
        keys = (key for specs in self._specs.values() for key in specs)
        return any(key.startswith(("capabilities:", "hw:maxphysaddr")) for key in keys) or self.source.group_by_hardware

    @cached_property
    def _profiles(self) -> dict[str, SharedSpecs]:
        return find_profiles(self._specs)

    @cached_property
    def _profiles_of(self) -> dict[str, list[str]]:
        used: dict[str, list[str]] = {}
        for name, profile in self._profiles.items():
            for flavor in profile.flavors:
                used.setdefault(flavor, []).append(name)
        return used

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
        return find_access_lists(users, {p: self._directory.label(p) for user in users for p in user.projects})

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


def _in_files(stem: str, section: str, entries: Mapping[str, Any]) -> dict[str, str]:
    """Write one section's entries to a file, or to numbered files if one would be too large to read back."""

    def texts(items: list[tuple[str, Any]]) -> list[str]:
        text, half = document({section: dict(items)}), len(items) // 2
        return [text] if fits_in_a_file(text) or not half else [*texts(items[:half]), *texts(items[half:])]

    parts = texts(list(entries.items())) if entries else []
    return {f"{stem}{f'.{number}' if number > 1 else ''}.yaml": text for number, text in enumerate(parts, 1)}


def _flavor_order(flavor: Flavor) -> tuple[Any, ...]:
    return natural_order(family(flavor.name)), flavor.vcpus, flavor.ram, flavor.disk, natural_order(flavor.name)


def _without(keys: Mapping[str, str], given: Mapping[str, str]) -> dict[str, str]:
    return {key: value for key, value in sorted(keys.items()) if given.get(key) != value}


def _ignore_field(ignores: Ignores, kind: str | None = None, name: str = "") -> dict[str, Any]:
    comments = ignores.get((kind, name) if kind else None, {})
    entries = [
        commented(rule if key is None else {"rule": rule, "key": key}, *comments[rule, key])
        for rule, key in sorted(comments, key=lambda entry: (entry[0], entry[1] or ""))
    ]
    return {"ignore": entries} if entries else {}
