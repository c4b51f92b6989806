"""List the formats that `import --from` reads."""

from collections.abc import Callable
from pathlib import Path

from flavorctl.importers.formats.hypervisors import read_hypervisors
from flavorctl.importers.formats.openstack_list import read_openstack_list
from flavorctl.importers.formats.osism import read_osism
from flavorctl.importers.formats.stackhpc import read_stackhpc
from flavorctl.importers.formats.terraform import read_terraform
from flavorctl.importers.source import ImportSource

READERS: dict[str, Callable[[Path], ImportSource]] = {
    "hypervisor-crd": read_hypervisors,
    "openstack": read_openstack_list,
    "osism": read_osism,
    "stackhpc": read_stackhpc,
    "terraform": read_terraform,
}
ALIASES = {
    "hypervisors": "hypervisor-crd",
    "openstack-cli": "openstack",
    "openstack-json": "openstack",
    "osc": "openstack",
    "ansible": "stackhpc",
    "opentofu": "terraform",
    "tfstate": "terraform",
    "tofu": "terraform",
}


def read_other_tool(format_name: str, path: Path, region: str | None = None) -> ImportSource:
    """Only Terraform's state can hold several regions to choose from."""
    reader = READERS[ALIASES.get(format_name, format_name)]
    return read_terraform(path, region) if reader is read_terraform else reader(path)
