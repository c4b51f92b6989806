"""What holds for every format of `import --from`."""

import json

import pytest
from click.shell_completion import ShellComplete

from flavorctl.catalog import foreign_files
from flavorctl.cli.main import main
from flavorctl.importers.formats.readers import ALIASES, READERS
from tests.builders import clouds_to_adopt
from tests.builders.other_tools import import_file, imported, refusal
from tests.driver import REPOSITORY, flavorctl

ROW = {"Name": "a", "RAM": 512, "Disk": 1, "Ephemeral": 0, "VCPUs": 1, "Is Public": True, "Swap": 0, "Properties": {}}
RESOURCE = {"mode": "managed", "type": "openstack_compute_flavor_v2", "name": "a"}
INSTANCES = [{"attributes": {"name": "a", "vcpus": 1, "ram": 512}}]
SAMPLES = {
    "openstack": json.dumps([ROW], indent=1),
    "heat": "heat_template_version: wallaby\nresources:\n"
    "  a: {type: OS::Nova::Flavor, properties: {name: a, vcpus: 1, ram: 512}}\n",
    "helm": "bootstrap:\n  structured:\n    flavors: {options: {a: {name: a, vcpus: 1, ram: 512}}}\n",
    "ansible": "os_flavors:\n- {name: a, vcpus: 1, ram: 512, disk: 1}\n",
    "osism": "mandatory:\n- {name: a, cpus: 1, ram: 512}\n",
    "terraform": json.dumps({"version": 4, "resources": [RESOURCE | {"instances": INSTANCES}]}, indent=1),
    "hypervisor-crd": (REPOSITORY / "examples/hypervisors.yaml").read_text(),
}
YAML_FORMATS = ["ansible", "heat", "helm", "osism", "hypervisor-crd"]


@pytest.mark.parametrize(("form", "actual"), [(a, b) for a in READERS for b in READERS if a != b])
def test_a_file_of_another_format_is_refused_with_a_fix(tmp_path, form, actual):
    message = refusal(tmp_path, form, SAMPLES[actual])
    assert "source" in message and "fix:" in message


@pytest.mark.parametrize(("alias", "form"), ALIASES.items())
def test_an_alias_reads_the_same(tmp_path, alias, form):
    assert imported(tmp_path, alias.upper(), SAMPLES[form]).report == imported(tmp_path, form, SAMPLES[form]).report


@pytest.mark.parametrize("form", READERS)
def test_utf_16_with_crlf_and_standard_input_read_the_same(tmp_path, form):
    imported(tmp_path, form, SAMPLES[form])
    clean = (tmp_path / "out/catalog.yaml").read_text()
    (tmp_path / "windows").write_bytes(SAMPLES[form].replace("\n", "\r\n").encode("utf-16"))
    import_file(tmp_path, form, tmp_path / "windows")
    flavorctl("import", "--out", tmp_path / "piped", "--from", form, "-", stdin=SAMPLES[form])
    assert (tmp_path / "out/catalog.yaml").read_text() == (tmp_path / "piped/catalog.yaml").read_text() == clean


@pytest.mark.parametrize("form", READERS)
def test_an_empty_deep_or_large_file_is_refused(tmp_path, monkeypatch, form):
    assert "is empty" in refusal(tmp_path, form, "\n")
    assert "nested more than 32 levels" in refusal(tmp_path, form, "[" * 40 + "]" * 40)
    assert " nest" in refusal(tmp_path, form, "[" * 100_000 + "]" * 100_000)
    monkeypatch.setattr(foreign_files, "MAX_FILE_BYTES", 10)
    assert "larger than the limit" in refusal(tmp_path, form, SAMPLES[form])
    piped = flavorctl("import", "--out", tmp_path / "out", "--from", form, "-", stdin=SAMPLES[form], status=1)
    assert "larger than the limit" in piped.err


def test_aliases_may_not_expand_without_end(tmp_path):
    lines = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}' if n else 'x'] * 10)}]" for n in range(9)]
    assert "aliases expand to more than" in refusal(tmp_path, "ansible", "\n".join(lines))


@pytest.mark.parametrize("form", YAML_FORMATS)
def test_a_syntax_error_gives_its_line_and_quotes_nothing(tmp_path, form):
    message = refusal(tmp_path, form, "a: 1\npassword: hunter2: [\n")
    assert "source:2:" in message and "hunter2" not in message


def test_half_a_surrogate_pair_is_refused(tmp_path):
    assert "stands for no character" in refusal(tmp_path, "openstack", [ROW | {"Name": "\ud83d"}])


TWO_MERGES = """
    small: &small {name: a, vcpus: 1, cpus: 1, ram: 512}
    large: &large {name: a, vcpus: 4, cpus: 4, ram: 4096}
    first: &first {"site:tier": bronze, "site:early": x}
    last: &last {"site:tier": gold}
    mandatory: [{<<: *small, <<: *first, <<: *large, <<: *last}]
    os_flavors: [{<<: *small, <<: *large, extra_specs: {<<: *first, <<: *last}}]
"""


def test_osism_takes_all_of_two_merges_and_the_last_wins(tmp_path):
    """OSISM requires PyYAML 6.0.3. test_live.py has OSISM itself read such a file."""
    flavor = imported(tmp_path, "osism", TWO_MERGES).flavor("a")
    assert (flavor.ram, flavor.extra_specs) == (4096, {"site:tier": "gold", "site:early": "x"})


def test_for_ansible_the_last_merge_wins_and_what_depends_on_pyyamls_version_is_left_alone(tmp_path):
    result = imported(tmp_path, "ansible", TWO_MERGES)
    assert (result.flavor("a").ram, result.flavor("a").extra_specs) == (4096, {"site:tier": "gold"})
    assert result.catalog.unmanaged.extra_specs == ("site:early",)


def test_objects_with_two_merges_are_refused_as_kubectl_prints_none(tmp_path):
    text = "kind: Hypervisor\nmetadata:\n  <<: {name: a}\n  <<: {name: b}\n"
    assert "line 3 sets and line 4 sets again" in refusal(tmp_path, "hypervisor-crd", text)


@pytest.mark.parametrize(("form", "key"), [("openstack", '"RAM"'), ("terraform", '"ram"')])
def test_the_last_of_two_equal_keys_wins_in_json(tmp_path, form, key):
    text = SAMPLES[form].replace(f"{key}: 512", f"{key}: 512, {key}: 1024")
    assert imported(tmp_path, form, text).flavor("a").ram == 1024


@pytest.mark.parametrize(("form", "field"), [("osism", "public"), ("ansible", "is_public")])
def test_a_visibility_that_is_left_empty_does_not_make_a_flavor_public(tmp_path, form, field):
    assert f"its {field} is missing" in refusal(tmp_path, form, SAMPLES[form].replace("}", f", {field}: }}"))


def test_no_release_is_declared_that_an_older_cloud_would_contradict(tmp_path):
    imported(tmp_path, "osism", SAMPLES["osism"])
    flavorctl(
        "plan",
        tmp_path / "out",
        "--snapshot",
        clouds_to_adopt.save(tmp_path, clouds_to_adopt.cloud_of(microversion="2.90")),
    )
    assert imported(tmp_path, "osism", SAMPLES["osism"], "--release", "yoga").catalog.release.number == "yoga"


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"ram": "hunter2"}, "its ram is not a whole number"),
        ({"ram": True}, "its ram is not a whole number"),
        ({"ram": 1.5}, "its ram is not a whole number"),
        ({"ram": 0}, "its ram is less than 1"),
        ({"ram": 2**31}, "its ram is more than 2147483647"),
        ({"ram": None}, "its ram is missing"),
        ({"is_public": "hunter2"}, "its is_public is neither true nor false"),
        ({"flavorid": ["hunter2"]}, "its flavorid is not text"),
        ({"extra_specs": "hunter2"}, "its extra_specs is not a mapping"),
    ],
)
def test_an_entry_of_the_wrong_shape_is_named_and_the_others_are_imported(tmp_path, fields, reason):
    good = {"name": "good", "vcpus": 1, "ram": 512}
    result = imported(tmp_path, "ansible", {"os_flavors": [good | {"name": "bad"} | fields, good]})
    assert list(result.catalog.flavors) == ["good"] and result.catalog.unmanaged.flavors == ("bad",)
    assert result.left(reason).startswith("bad: ") and "hunter2" not in str(result.report)


def test_values_may_be_spelled_as_the_tools_accept_them(tmp_path):
    entry = {"name": 5, "vcpus": " 2 ", "ram": 512.0, "disk": "010", "swap": "", "ephemeral": None, "is_public": "No"}
    flavor = imported(tmp_path, "ansible", {"os_flavors": [entry | {"extra_specs": [], "project": 7}]}).flavor("5")
    assert (flavor.vcpus, flavor.ram, flavor.disk, flavor.swap, flavor.public) == (2, 512, 10, 0, False)


@pytest.mark.parametrize("form", READERS)
@pytest.mark.parametrize(
    ("text", "what"),
    [
        ("- name: Sizes\n  openstack.cloud.compute_flavor:\n    name: a\n", "a file of tasks"),
        ("- hosts: localhost\n  roles:\n    - stackhpc.openstack.os_flavors\n", "an Ansible playbook"),
        ('resource "openstack_compute_flavor_v2" "a" {\n  name = "a"\n}\n', "Terraform's source"),
        ('{"resource": {"openstack_compute_flavor_v2": {}}}', "Terraform's source"),
    ],
)
def test_a_program_is_named_as_one_and_the_fix_is_to_import_the_cloud(tmp_path, form, text, what):
    message = refusal(tmp_path, form, text)
    assert what in message and "That is a program" in message and "by leaving --from out" in message


@pytest.mark.parametrize("actual", ["heat", "helm", "osism"])
def test_a_file_of_another_format_is_told_its_own(tmp_path, actual):
    assert f"use --from {actual}" in refusal(tmp_path, "ansible", SAMPLES[actual])


def test_completion_offers_the_formats_and_then_files():
    def offered(*words):
        complete = ShellComplete(main, {}, "flavorctl", "_FLAVORCTL_COMPLETE")
        return [(item.type, item.value) for item in complete.get_completions(["import", *words[:-1]], words[-1])]

    assert offered("--from", "he") == [("plain", "heat"), ("plain", "helm")]
    assert offered("--out", "catalog", "--from", "heat", "he") == [("file", "he")]


def test_what_neutron_and_blazar_own_is_not_imported_from_a_file(tmp_path):
    flavors = [{"name": name, "vcpus": 1, "ram": 512} for name in ("a", "reservation:1")]
    aggregates = [{"name": name} for name in ("rack", "freepool", "Neutron segment id 1")]
    result = imported(tmp_path, "ansible", {"os_flavors": flavors, "os_host_aggregates": aggregates})
    assert (list(result.catalog.flavors), list(result.catalog.aggregates)) == (["a"], ["rack"])
    assert result.left("1 aggregate of Neutron's") and result.left("1 flavor of Blazar's")
