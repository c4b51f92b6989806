"""List the formats that `import --from` reads, and explain a file that is of none of them, or of another one."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from flavorctl.catalog.foreign_files import name_of, text_of
from flavorctl.errors import InputError
from flavorctl.importers.formats.heat import read_heat
from flavorctl.importers.formats.helm import read_helm
from flavorctl.importers.formats.hypervisors import read_hypervisors
from flavorctl.importers.formats.openstack_list import read_openstack_list
from flavorctl.importers.formats.osism import read_osism
from flavorctl.importers.formats.terraform import read_terraform
from flavorctl.importers.source import ImportSource


def _read_ansible(path: Path, text: str, variables: Sequence[str] = ()) -> ImportSource:
    # Jinja2 is slow to load, and no other format needs it.
    from flavorctl.importers.formats.ansible.run import read_ansible

    return read_ansible(path, text, variables)


READERS: dict[str, Callable[[Path, str], ImportSource]] = {
    "ansible": _read_ansible,
    "heat": read_heat,
    "helm": read_helm,
    "hypervisor-crd": read_hypervisors,
    "openstack": read_openstack_list,
    "osism": read_osism,
    "terraform": read_terraform,
}
ALIASES = {
    "hypervisors": "hypervisor-crd",
    "openstack-ansible": "ansible",
    "openstack-cli": "openstack",
    "openstack-helm": "helm",
    "openstack-json": "openstack",
    "osc": "openstack",
    "stackhpc": "ansible",
    "opentofu": "terraform",
    "tfstate": "terraform",
    "tofu": "terraform",
}

_IMPORT_THE_CLOUD = "import the cloud that it made, by leaving --from out"
_PROGRAMS = (
    (
        r'^(?:(?:resource|module|variable|provider|data) +"[^\n]*|locals *|terraform *)\{|\A\s*\{\s*"resource" *:',
        "OpenTofu's or Terraform's source",
        f"give --from terraform its state, which `tofu show -json` prints, or {_IMPORT_THE_CLOUD}",
    ),
    (
        r"^[ -]*(?:(?:openstack\.cloud|ansible\.builtin)\.\w+|os_nova_flavor|compute_flavor):|^[- ] (?:tasks|roles):",
        "an Ansible playbook or a file of tasks",
        f"{_IMPORT_THE_CLOUD}, or give --from ansible a variables file that lists the flavors",
    ),
)
_MARKS_OF_FORMATS = {
    "heat": r'^[ {"]*heat_template_version\b',
    "helm": r"^ *bootstrap:(?s:.{0,10000}?)^ +structured:",
    "osism": r"^(?:mandatory|recommended):",
    "terraform": r'"terraform_version" *:',
}


def read_other_tool(
    format_name: str, path: Path, region: str | None = None, variables: Sequence[str] = ()
) -> ImportSource:
    """Only Terraform's state has regions to choose from, and only Ansible's file has variables."""
    name, text = ALIASES.get(format_name, format_name), text_of(path)
    try:
        if name == "terraform":
            return read_terraform(path, text, region)
        return _read_ansible(path, text, variables) if name == "ansible" else READERS[name](path, text)
    except InputError as error:
        raise _what_it_is(text, name, name_of(path)) or error from None


def _what_it_is(text: str, tried: str, file: str) -> InputError | None:
    """Return a better error for a file that could not be read because it is of another kind."""
    formats = [name for name, mark in _MARKS_OF_FORMATS.items() if re.search(mark, text, re.MULTILINE)]
    if tried in formats:
        return None
    for mark, what, fix in _PROGRAMS:
        if re.search(mark, text, re.MULTILINE):
            return InputError(f"{file} is {what}. That is a program, and import runs none", fix)
    if formats:
        return InputError(
            f"{file} looks like a file of the format {formats[0]}, not {tried}", f"use --from {formats[0]}"
        )
    return None
