"""Read an Ansible variables file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from flavorctl.catalog.foreign_files import name_of, parse_documents
from flavorctl.errors import InputError
from flavorctl.importers.formats.ansible.lists import find_lists, sign_of_privacy, unused_variables
from flavorctl.importers.formats.ansible.roles import add_entries
from flavorctl.importers.formats.ansible.templates import Variables
from flavorctl.importers.formats.documents import VAULT_HEADER, with_text_keys, yaml_data
from flavorctl.importers.formats.result import ImportResult
from flavorctl.importers.source import ImportSource

_FIX = "give the Ansible variables file that lists your flavors, each with its name, vcpus and ram"


def read_ansible(path: Path, text: str, chosen: Sequence[str] = ()) -> ImportSource:
    """`chosen` names the variables to read, where the user has given them."""
    file = name_of(path)
    if text.lstrip().startswith(VAULT_HEADER):
        raise InputError(f"{file} is encrypted", "pipe `ansible-vault view FILE` in, and give - for the file")
    roots, overridden = parse_documents(text, file, _FIX)
    given: dict[str, Any] = {}
    for root in roots:  # several documents are several of a site's files, put end to end
        if isinstance(data := yaml_data(root, any_pyyaml=True), dict):
            given |= with_text_keys(data)
    result, variables = ImportResult(path), Variables(given, file)
    lists = find_lists(given, variables, chosen, file)
    if not lists:
        raise InputError(f"{file} has no variable with a list of flavors or aggregates", _FIX)
    unused = unused_variables(given, variables, lists)
    for kind in ("flavor", "aggregate"):
        of_kind = [found for found in lists if found.kind == kind]
        for found in of_kind:
            add_entries(found, result, sign_of_privacy(found, unused))
        if not of_kind:
            result.leave_all_unmanaged(f"{kind}s")
    if unused:
        result.leave_behind("no imported flavor or aggregate uses these variables", *unused)
    for message in overridden:
        result.leave_behind(message)
    notes = tuple(
        f"{found.name} is taken for a list of {found.kind}s. The file cannot show which of its fields your role sends"
        for found in lists
        if found.role == "unknown"
    )
    return result.finish(_FIX, keep_ids=True, notes=notes)
