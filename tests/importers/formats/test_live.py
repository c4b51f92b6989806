"""Create with another tool, import that tool's file, and find nothing left to plan."""

import subprocess

import pytest
import yaml

from benchmarks.peers import Ansible, OpenTofu, Osism
from tests.builders.other_tools import import_file, save
from tests.driver import LAB_CLOUD, converge, flavorctl, write_catalog
from tests.lab.programs import openstack_client


def needs(peer):
    return pytest.mark.skipif(not peer.available(), reason=f"{peer.title} is installed with micromamba")


def adopt(folder, form, path, lab):
    result = import_file(folder, form, path)
    assert set(result.catalog.flavors) == set(lab.flavors())
    flavorctl("plan", folder / "out", "--check", "--prune")
    return result


def test_the_openstack_clients_list(lab, tmp_path):
    def openstack(line):
        command = [openstack_client() / "openstack", *line.split()]
        return subprocess.run(command, env=lab.environ(), check=True, capture_output=True, text=True).stdout

    sizes = "--id 42 --vcpus 2 --ram 2048 --disk 10 --ephemeral 5 --swap 512"
    openstack(f"flavor create a {sizes} --property hw_rng:allowed=True --property site:code=010")
    lab.create_flavor("plain")
    lab.create_flavor("hidden", public=False)
    path = save(tmp_path, openstack("flavor list --all --long -f json"))
    assert adopt(tmp_path, "openstack", path, lab).left("access lists").startswith("hidden: ")


MODULE = """
    terraform {
      required_providers { openstack = { source = "registry.terraform.io/hashicorp/openstack" } }
    }
    resource "openstack_compute_flavor_v2" "counted" {
      count       = 2
      name        = "counted.${count.index}"
      vcpus       = count.index + 1
      ram         = 512
      disk        = 1
      swap        = 64
      is_public   = true
      extra_specs = { "hw_rng:allowed" = true, "quota:cpu_shares" = 1024 }
    }
    resource "openstack_compute_flavor_v2" "each" {
      for_each  = { private = 1024 }
      name      = each.key
      vcpus     = 1
      ram       = each.value
      disk      = 1
    }
    data "openstack_identity_project_v3" "web" { name = "web" }
    resource "openstack_compute_flavor_access_v2" "web" {
      for_each  = openstack_compute_flavor_v2.each
      flavor_id = each.value.id
      tenant_id = data.openstack_identity_project_v3.web.id
    }
"""


@needs(OpenTofu)
def test_opentofus_state_and_what_show_prints(lab, tmp_path):
    tofu = OpenTofu(lab, tmp_path / "tofu")
    (tofu.work / "flavors").mkdir()
    save(tofu.work / "flavors", MODULE, "main.tf")
    save(tofu.work, 'module "flavors" { source = "./flavors" }', "main.tf")
    tofu.init()
    tofu.apply()
    stored = adopt(tmp_path, "opentofu", tofu.work / "terraform.tfstate", lab)
    assert [ref.name for ref in stored.catalog.flavors["private"].projects] == ["web"]
    assert stored.report["left_behind"] == [stored.left("aggregates", "under `unmanaged`")]
    catalog = (tmp_path / "out/catalog.yaml").read_text()
    import_file(tmp_path, "terraform", save(tmp_path, tofu.run("tofu", "show", "-json").output))
    assert (tmp_path / "out/catalog.yaml").read_text() == catalog


@needs(Osism)
def test_osisms_flavor_file(lab, tmp_path):
    osism = Osism(lab, tmp_path / "osism")
    text = """
        reference:
          - {field: disk, default: 10}
          - {field: disabled, default: false}
        small: &small {cpus: 1, ram: 512, "site:early": x}
        large: &large {ram: 4096}
        mandatory:
          - {name: merged, <<: *small, <<: *large}
          - {name: a, cpus: 1, ram: 1024, flavorid: "42", "hw_rng:allowed": "true", "site:version": 1.10}
          - {name: b, cpus: 2, ram: 2048, disk: 0, public: false, swap: 512, "quota:cpu_shares": 010}
    """
    path = save(osism.work, text, "flavors.yaml")
    osism.apply()
    assert adopt(tmp_path, "osism", path, lab).left("swap")


@needs(Ansible)
def test_stackhpcs_variables_under_real_ansible(lab, tmp_path):
    """The roles are not on PyPI. These tasks pass each item to the modules that the roles call."""
    ansible = Ansible(lab, tmp_path / "ansible")
    text = """
        common: {"hw_rng:allowed": "true", "quota:cpu_shares": 010}
        gib: 1024
        gb: 1.5
        base: &base {name: m1.base, vcpus: 1, ram: 512, disk: 1}
        merged:
          <<: *base
          <<:
            name: "m1.{{ '%02d' | format(gb | round) }}"
            vcpus: 2
            disk: 1
            ram: "{{ 1024 * gb | default(1) | int }}"
        small:
          name: m1.small
          vcpus: 1
          ram: "{{ 2 * gib | int }}"
          disk: 10
          flavorid: 42
          extra_specs: "{{ common | combine({'site:version': 1.10}) }}"
        openstack_flavors: ["{{ small }}", "{{ merged }}"]
        openstack_host_aggregates:
          - {name: rack, availability_zone: az1, hosts: [gen-01, gen-02], metadata: {rack: "r{{ gib }}"}}
    """
    path = save(ansible.work, text, "variables.yml")
    tasks = [
        {f"openstack.cloud.{module}": "{{ item }}", "with_items": f"{{{{ openstack_{variable} }}}}"}
        for module, variable in (("compute_flavor", "flavors"), ("host_aggregate", "host_aggregates"))
    ]
    python = {"ansible_python_interpreter": str(ansible.home() / "bin/python")}
    play = {"hosts": "localhost", "gather_facts": False, "vars": python, "vars_files": [path.name], "tasks": tasks}
    ansible.save("site.yml", [play])
    ansible.apply()
    assert adopt(tmp_path, "stackhpc", path, lab).flavor("m1.02").ram == 1024


def test_apply_leaves_membership_to_the_operator_and_agrees_with_its_patches(lab, tmp_path):
    trait = "CUSTOM_NODE_CLASS_GENERAL"
    lab.create_aggregate("general", hosts=["gen-01", "gen-03"])
    path = write_catalog(
        tmp_path,
        LAB_CLOUD,
        """
        node_classes:
          general: {hosts: [gen-01, gen-02], manage_hosts: false}
          gpu: {hosts: [gpu-01], manage_hosts: false, projects: [ml-research]}
        flavors:
          m1: {vcpus: 1, ram: 512, disk: 1, node_class: general}
        """,
    )

    def members():
        return {name: set(aggregate["hosts"]) for name, aggregate in lab.aggregates().items()}

    converge(path, "--prune")
    assert members() == {"general": {"gen-01", "gen-03"}, "gpu": set()}

    # The operator sets a host's traits whether or not it could join yet, and would not set them a second time.
    lab.add_traits("gen-02", trait)
    flavorctl("plan", path, "--check", "--prune")

    flavorctl("snapshot", "--out", tmp_path / "cloud.json")
    in_general = {"spec": {"aggregates": ["general"]}, "status": {"aggregates": ["general"]}}
    objects = [
        {"kind": "Hypervisor", "metadata": {"name": host}} | (in_general if host in members()["general"] else {})
        for host in ("gen-01", "gen-02", "gen-03", "gpu-01")
    ]
    sources = (
        "--snapshot",
        tmp_path / "cloud.json",
        "--hypervisors",
        save(tmp_path, {"kind": "List", "items": objects}),
    )
    patches = flavorctl("render", path, "--format", "hypervisor-patches", *sources)
    specs = {each["metadata"]["name"]: each["spec"] for each in yaml.safe_load_all(patches.out)}
    assert specs["gpu-01"]["allowedProjects"] == [lab.project_id("ml-research")]
    for host, spec in specs.items():  # as the operator would
        lab.add_traits(host, *spec["customTraits"])
        for name, aggregate in lab.aggregates().items():
            if (wanted := name in spec["aggregates"]) != (host in aggregate["hosts"]):
                action = "add_host" if wanted else "remove_host"
                lab.nova("POST", f"/os-aggregates/{aggregate['id']}/action", {action: {"host": host}})
    converge(path, "--prune")
    assert members() == {"general": {"gen-01", "gen-02"}, "gpu": {"gpu-01"}}
    assert lab.accepted_hosts("m1") == ["gen-01", "gen-02"]
