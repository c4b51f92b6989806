import json
import subprocess
import sys

from flavorctl.catalog.declared import Unmanaged
from flavorctl.model import Flavor
from tests.builders.other_tools import imported, refusal

SITE = """
    ---
    openstack_flavors:
      - "{{ flavor_small }}"
      - "{{ gpu_flavors }}"
      - "{{ flavor_of_another_file }}"
      - {name: old, state: absent}
    flavor_small:
      name: m1.small
      ram: "{{ 2 * 1024 }}"
      vcpus: "1"
      disk: 20
      flavorid: 2
      rxtx_factor: 1.5
      ephemeral-disk: 10
      extra_specs: {"hw_rng:allowed": yes, "site:octal": 010, "site:text": "010", "site:raw": !unsafe "{{ x }}"}
    gpu_flavors:
      - name: "{{ prefix }}.large"
        ram: 8192
        vcpus: 4
        disk: 40
        is_public: no
        project: [web, 0d00000000004000800000000000ab01]
        extra_specs: {"site:key": "{{ password }}", "site:url": "https://me:{{ password }}@x", "site:tier": gold}
    prefix: g1
    password: !vault |
      $ANSIBLE_VAULT;1.1;AES256
      6162636465666768
    openstack_host_aggregates:
      - {name: rack, availability_zone: az1, hosts: "b, a", metadata: {fast: true}}
      - {name: all, hosts: "{{ groups['compute'] }}"}
    openstack_networks: []
"""


def test_a_sites_file_is_read_through_its_references(tmp_path):
    result = imported(tmp_path, "stackhpc", SITE)
    specs = {"hw_rng:allowed": "True", "site:octal": "8", "site:text": "010", "site:raw": "{{ x }}"}
    assert result.flavor("m1.small") == Flavor("m1.small", 1, 2048, 20, id="2", extra_specs=specs)
    assert result.flavor("g1.large") == Flavor("g1.large", 4, 8192, 40, public=False, extra_specs={"site:tier": "gold"})
    grants = {(ref.name, ref.id) for ref in result.catalog.flavors["g1.large"].projects}
    assert grants == {("web", None), (None, "0d00000000004000800000000000ab01")}
    rack, everyone = result.catalog.aggregates["rack"], result.catalog.aggregates["all"]
    assert (set(rack.hosts), rack.availability_zone, rack.metadata) == ({"a", "b"}, "az1", {"fast": "True"})
    assert everyone.hosts is None


def test_what_is_not_carried_over_is_listed(tmp_path):
    result = imported(tmp_path, "stackhpc", SITE)
    for words, owner in {
        "needs the variable flavor_of_another_file": "entry 3 of openstack_flavors",
        "state: absent": "old",
        "rxtx_factor": "m1.small",
        "ephemeral-disk (meant for ephemeral?)": "m1.small",
        "site:key, which is encrypted": "g1.large",
        "site:url, which is encrypted": "g1.large",
        "needs the variable groups": "all",
        "uses these variables": "openstack_networks",
    }.items():
        assert result.left(words).startswith(f"{owner}: ")


def test_a_vaults_content_goes_nowhere(tmp_path):
    result = imported(tmp_path, "stackhpc", SITE)
    written = (tmp_path / "out/catalog.yaml").read_text() + json.dumps(result.report)
    assert "ANSIBLE_VAULT" not in written and "61626364" not in written


def test_a_file_that_is_encrypted_whole_is_refused(tmp_path):
    message = refusal(tmp_path, "stackhpc", "$ANSIBLE_VAULT;1.1;AES256\n61626364\n")
    assert "ansible-vault view" in message and "61626364" not in message


def test_a_flavor_that_may_be_private_never_comes_out_public(tmp_path):
    text = 'os_flavors: [{name: a, vcpus: 1, ram: 512, is_public: "{{ open | default(true) }}"}]'
    assert "is_public needs the variable open" in refusal(tmp_path, "stackhpc", text)


def test_files_may_be_put_end_to_end_and_the_last_value_counts(tmp_path):
    text = """
        ---
        os_flavors: "{{ openstack_flavors }}"
        ---
        openstack_flavors:
          - name: a
            vcpus: 1
            ram: 512
            ram: 1024
            project: web
    """
    result = imported(tmp_path, "stackhpc", text)
    assert result.flavor("a") == Flavor("a", 1, 1024)
    assert result.left("line 8", "line 9") and result.left("projects of a public flavor")


def test_an_aggregate_is_imported_whatever_its_state_as_the_role_reads_none(tmp_path):
    result = imported(tmp_path, "stackhpc", "os_host_aggregates: [{name: rack, hosts: [a], state: absent}]")
    assert list(result.catalog.aggregates["rack"].hosts) == ["a"]
    assert result.left("`state`").startswith("rack: ")


def test_what_cannot_be_read_goes_under_unmanaged(tmp_path):
    text = """
        os_flavors:
          - {name: a, vcpus: 1, ram: 512, extra_specs: {"site:own*": "{{ elsewhere }}", "site:shared": x}}
          - {name: b, vcpus: 1, ram: 512, extra_specs: {"site:shared": "{{ elsewhere }}"}}
          - {name: "c[1]", vcpus: 1, ram: "{{ elsewhere }}"}
        os_host_aggregates:
          - {name: zone, availability_zone: "{{ elsewhere }}"}
    """
    result = imported(tmp_path, "stackhpc", text)
    assert result.catalog.unmanaged == Unmanaged(("b", "c[[]1]"), ("zone",), ("site:own[*]",))
    assert list(result.catalog.flavors) == ["a"] and result.flavor("a").extra_specs == {"site:shared": "x"}
    assert not [fault for fault in result.report["faults"] if fault["severity"] == "error"]


def test_keys_have_the_types_that_ansible_gives_them(tmp_path):
    text = """
        ram: {2: 1024}
        os_flavors: [{name: a, vcpus: 1, ram: "{{ ram[2] | default(1) }}", extra_specs: {010: a, "011": b}, 5: x}]
    """
    assert imported(tmp_path, "stackhpc", text).flavor("a") == Flavor("a", 1, 1024, extra_specs={"8": "a", "011": "b"})


def test_jinja_is_loaded_for_this_format_alone():
    code = "import sys, flavorctl.cli.import_; sys.exit('jinja2' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_aggregates_that_cannot_be_read_are_all_unmanaged(tmp_path):
    content = {"os_flavors": [{"name": "a", "vcpus": 1, "ram": 512}], "os_host_aggregates": "{{ elsewhere }}"}
    unmanaged = imported(tmp_path, "stackhpc", content).catalog.unmanaged
    assert (unmanaged.flavors, unmanaged.aggregates) == ((), ("*",))
