"""Load a catalog: read its files, check them against the schema, merge them and resolve what they declare."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from flavorctl.catalog import overrides, pinning, settings
from flavorctl.catalog.aggregates import read_aggregates, read_node_classes
from flavorctl.catalog.approvals import read_approvals
from flavorctl.catalog.assertions import read_assertions
from flavorctl.catalog.corrections import corrected_files
from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.document import Item, SourceText
from flavorctl.catalog.family_findings import at_their_cause
from flavorctl.catalog.file_source import DISK, FileSource
from flavorctl.catalog.flavors import read_flavors
from flavorctl.catalog.includes import CatalogFiles, read_files, root_file
from flavorctl.catalog.renames import read_old_names
from flavorctl.catalog.schema import ItemPath, check_and_convert
from flavorctl.catalog.value_reader import ValueReader
from flavorctl.nova.releases import Release
from flavorctl.rules.catalog_files import DUPLICATE_KEY, UNDEFINED_NAME

_SECTIONS_OF_FLAVORS = (("flavors",), ("families",), ("profiles",))


def load_catalog(
    path: Path,
    release: Release | None = None,
    source: FileSource = DISK,
    include_roots: Iterable[Path] = (),
) -> Catalog:
    """The catalog at `path`, with whatever is wrong with it in its `findings`.

    `release` overrides the declared one. A MemorySource as `source` loads files that are not saved yet.
    `include_roots` are the folders outside its git work tree that it may include from.
    """
    root = root_file(path, source)
    files = read_files(root, source, include_roots)
    catalog = _catalog_of(root, files, release)
    return replace(catalog, with_corrections=lambda texts: _catalog_of(root, corrected_files(files, texts), release))


def _catalog_of(root: Path, files: CatalogFiles, release: Release | None) -> Catalog:
    reader = ValueReader(list(files.findings))
    unreadable = any(found.rule != DUPLICATE_KEY.id for found in files.findings)
    empty_tree = Item({}, SourceText(str(root), [""]), (0, 0), (0, 1))
    root_document = next(iter(files.documents.values()))
    damaged_entries: set[ItemPath] = set()
    documents = [document for document in files.documents.values() if document and not document.is_null]
    for document in documents:
        for item_path, found in check_and_convert(document):
            damaged_entries.add(item_path[:2])
            reader.findings.append(found)
    tree = _merge(replace(empty_tree, source=root_document.source) if root_document else empty_tree, documents, reader)
    overrides.apply_to_tree(tree, reader)
    catalog = _read_catalog(root, files, tree, release, damaged_entries, reader)
    # Names that seem undefined are most likely defined in the part that could not be read.
    partial = unreadable or any(len(item_path) < 2 for item_path in damaged_entries)
    findings = [found for found in dict.fromkeys(reader.findings) if not (partial and found.rule == UNDEFINED_NAME.id)]
    damaged_outside_flavors = any(item_path[:1] not in _SECTIONS_OF_FLAVORS for item_path in damaged_entries)
    findings = at_their_cause(catalog, findings)
    return replace(catalog, findings=tuple(findings), damaged=catalog.damaged or partial or damaged_outside_flavors)


def _merge(tree: Item, documents: Iterable[Item], reader: ValueReader) -> Item:
    """Merge the sections of all files into `tree`. Lists are joined, and a name may be defined only once."""
    for document in documents:
        for name, section in document.entries().items():
            if name.startswith("x-") or name == "include":
                continue
            if name == "overrides" and document.source is not tree.source:
                fix = "move them to each root file that includes this one, or change the definitions themselves"
                reader.invalid(section, "only a catalog's root file can have overrides", fix)
                continue
            merged = tree.value.setdefault(name, section)
            if merged is section:
                continue
            if isinstance(section.value, list):
                merged.value += section.value
            for key, item in section.entries().items():
                first = merged.value.setdefault(key, item)
                if first is item:
                    continue
                if name in ("unmanaged", "policy") and isinstance(first.value, list):
                    first.value = [*first.value, *item.value]
                else:
                    reader.duplicate(f"{name}: {key}", first, item)
    return tree


def _shared_files(files: CatalogFiles) -> frozenset[str]:
    root_folder = next(iter(files.documents)).parent
    outside = (document for path, document in files.documents.items() if not path.is_relative_to(root_folder))
    return frozenset(document.source.file for document in outside if document)


def _read_catalog(
    root: Path,
    files: CatalogFiles,
    tree: Item,
    release: Release | None,
    damaged_entries: set[ItemPath],
    reader: ValueReader,
) -> Catalog:
    findings_before = len(reader.findings)
    cloud = tree.get("cloud", {})
    declared_release = settings.read_release(tree, reader)
    release = release or declared_release
    scheduler = settings.read_scheduler(tree, release)
    access_lists = {
        name: tuple(map(reader.project, item.value or ())) for name, item in tree.entries("access_lists").items()
    }
    classes = read_node_classes(tree, cloud.get("pinning", "traits"), scheduler, reader)
    aggregates = read_aggregates(tree, classes, access_lists, reader)
    hosts_damaged = len(reader.findings) > findings_before
    policy = settings.read_policy(tree, reader)
    written_flavors = read_flavors(tree, classes, access_lists, damaged_entries, reader, policy.scs)
    flavors = pinning.with_generated_specs(written_flavors, classes)
    unmanaged = settings.read_unmanaged(tree)
    return Catalog(
        root=root,
        files=tuple(files.documents),
        shared_files=_shared_files(files),
        tree=tree,
        release=release,
        expect=cloud.get("expect") or {},
        pinning=cloud.get("pinning", "traits"),
        scheduler=scheduler,
        quota_driver="unified_limits" if "unified" in cloud.get("quota_driver", "").lower() else "nova",
        node_classes=classes,
        aggregates=pinning.with_generated_metadata(aggregates, classes, flavors.values(), scheduler),
        access_lists=access_lists,
        flavors=flavors,
        new_names=read_old_names(flavors, unmanaged, reader),
        host_traits=pinning.host_traits(classes, flavors.values()),
        quotas=settings.read_quotas(tree, reader),
        assertions=read_assertions(tree, classes, access_lists, reader),
        approvals=read_approvals(tree),
        custom_keys=settings.read_custom_keys(tree, reader),
        unmanaged=unmanaged,
        policy=policy,
        findings=(),
        damaged=hosts_damaged,
    )
