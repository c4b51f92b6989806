"""Parse a catalog's files again with some typos corrected, to see what those typos cause."""

from collections.abc import Mapping
from dataclasses import replace

from flavorctl.catalog.document import Item, parse
from flavorctl.catalog.includes import CatalogFiles
from flavorctl.findings import Location
from flavorctl.rules.catalog_files import NOT_A_ROOT


def corrected_files(files: CatalogFiles, texts: Mapping[Location, str]) -> CatalogFiles:
    """The parsed items are changed and not the text, so every item keeps its place and findings can be compared."""
    documents = {}
    for path, loaded in files.documents.items():
        documents[path] = document = parse(files.texts[path], loaded.source.file)[0] if loaded else None
        if document:
            own = {(at.line - 1, at.column - 1): text for at, text in texts.items() if at.file == document.source.file}
            _correct(document, own)
    root = next(iter(documents.values()))
    has_version = root is not None and "version" in root.entries()
    findings = [found for found in files.findings if not (has_version and found.rule == NOT_A_ROOT.id)]
    return replace(files, documents=documents, findings=findings)


def _correct(item: Item, texts: Mapping[tuple[int, int], str]) -> None:
    if isinstance(item.value, dict):
        for key, child in list(item.value.items()):
            _correct(child, texts)
            # A key is left alone if the mapping has the correct one too, since either value would be lost.
            if child.key and (new := texts.get(child.key.start, key)) not in item.value:
                item.value = {new if name == key else name: each for name, each in item.value.items()}
    elif isinstance(item.value, list):
        for child in item.value:
            _correct(child, texts)
    else:
        item.value = texts.get(item.start, item.value)
