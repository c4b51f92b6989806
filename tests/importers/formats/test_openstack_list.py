from flavorctl.model import Flavor
from tests.builders.other_tools import imported, refusal


def row(name, **columns):
    sizes = {"RAM": 2048, "Disk": 20, "Ephemeral": 5, "VCPUs": 2, "Swap": ""}
    return {"ID": "7", "Name": name, **sizes, "Is Public": True, "RXTX Factor": 1.0, "Properties": {}} | columns


def test_every_column_is_carried_over(tmp_path):
    specs = {"hw_rng:allowed": "True", "site:code": "010"}
    result = imported(tmp_path, "openstack", [row("a", Swap=512, Properties=specs), row("b", ID="8")])
    assert result.flavor("a") == Flavor("a", 2, 2048, 20, 5, 512, id="7", extra_specs=specs)
    assert result.flavor("b").swap == 0
    assert "--all" in result.left("private flavors")
    assert result.left("descriptions")


def test_an_old_clients_properties_are_one_text(tmp_path):
    text = "hw:cpu_policy='shared', site:empty='', site:list='a, b', site:quote='it's'"
    result = imported(tmp_path, "openstack", [row("a", Properties=text), row("b", ID="8", Properties="")])
    specs = {"hw:cpu_policy": "shared", "site:empty": "", "site:list": "a, b", "site:quote": "it's"}
    assert (result.flavor("a").extra_specs, result.flavor("b").extra_specs) == (specs, {})


def test_what_the_list_lacks_is_named(tmp_path):
    rows = [row("a", **{"Is Public": False, "RXTX Factor": 2.0, "Colour": "red"}), row("b", RAM="lots")]
    result = imported(tmp_path, "openstack", rows)
    assert list(result.catalog.flavors) == ["a"] and not result.flavor("a").public
    assert result.left("access lists").startswith("a: ")
    assert result.catalog.unmanaged.flavors == ("b",)
    assert result.left("rxtx_factor").startswith("a: ")
    assert result.left("Colour").startswith("a: ")
    assert result.left("its RAM is not a whole number").startswith("b: ")


def test_a_description_is_managed_where_the_list_has_the_column(tmp_path):
    result = imported(tmp_path, "openstack", [row("a", Description=None), row("b", ID="8"), row("c", Properties=None)])
    assert {name: each.manage_description for name, each in result.catalog.flavors.items()} == {"a": True, "b": False}


def test_a_list_without_long_is_refused_as_it_would_strip_every_spec(tmp_path):
    short = {column: value for column, value in row("a").items() if column not in ("Swap", "Properties")}
    message = refusal(tmp_path, "openstack", [short])
    assert "Swap, Properties" in message and "--long" in message


def test_an_empty_list_is_refused(tmp_path):
    assert "no flavor" in refusal(tmp_path, "openstack", [])
