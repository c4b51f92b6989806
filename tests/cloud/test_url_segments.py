import pytest

from tests.builders.clouds_to_adopt import cloud_of, flavor, save
from tests.driver import flavorctl, write_catalog


@pytest.mark.parametrize("command", ["matrix", "capacity", "lint", "plan"])
def test_a_command_says_that_it_cannot_read_a_flavors_grants(tmp_path, command):
    snapshot = save(tmp_path, cloud_of(flavor("dot", id=".", public=False), flavor("open", id="..")))
    catalog = write_catalog(tmp_path, "flavors: {a: {vcpus: 1, ram: 512, disk: 1}}")
    err = flavorctl(command, catalog, "--snapshot", snapshot).err
    assert err.count("the grants of the flavor") == 1 and "the flavor dot cannot be read" in err
