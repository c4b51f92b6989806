"""Write new YAML files, and edit a catalog's files so that everything else stays as it was typed.

`yaml_text` writes a new file. A `draft.Draft` holds unsaved `edits` to existing files, and can load, diff and save
them. An edit becomes text `splices`, which are placed with the help of the file's `layout`. `sections`
moves whole entries.
"""

from flavorctl.catalog.editing.draft import Draft, Place, file_of, place_of
from flavorctl.catalog.editing.edits import Add, AddBeside, Edit, Remove, Replace
from flavorctl.catalog.editing.flavor_edits import (
    add_below,
    add_overrides,
    add_specs,
    is_override_of_flavors,
    node_class_value,
)
from flavorctl.catalog.editing.layout import YamlLayout, YamlNode
from flavorctl.catalog.editing.splices import Data
from flavorctl.catalog.editing.value_paths import changed_paths, describe_path, items_by_path, values_by_path
from flavorctl.catalog.editing.yaml_text import Block, OneLine, commented, document

__all__ = [
    "Add",
    "AddBeside",
    "Block",
    "Data",
    "Draft",
    "Edit",
    "OneLine",
    "Place",
    "Remove",
    "Replace",
    "YamlLayout",
    "YamlNode",
    "add_below",
    "add_overrides",
    "add_specs",
    "changed_paths",
    "commented",
    "describe_path",
    "document",
    "file_of",
    "is_override_of_flavors",
    "items_by_path",
    "node_class_value",
    "place_of",
    "values_by_path",
]
