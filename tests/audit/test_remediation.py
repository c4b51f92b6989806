"""No command that audit prints destroys a disk or a TPM's contents."""

import shlex
from dataclasses import replace

import pytest

from flavorctl.catalog.desired import desired_cloud
from flavorctl.cloud.snapshot import dump_snapshot
from flavorctl.model import Flavor, Server
from tests.driver import LAB_CLOUD, catalog_of, flavorctl

HARDWARE = """{vcpus: 8, ram: 16GiB, disk: 900, traits: [COMPUTE_SECURITY_TPM_2_0, COMPUTE_SECURITY_TPM_TIS,
    COMPUTE_SECURITY_TPM_SECRET_SECURITY_USER, COMPUTE_SECURITY_TPM_SECRET_SECURITY_DEPLOYMENT]}"""
CLASSES = f"""
node_classes:
  general: {{hosts: [gen-1, gen-2], hardware: {HARDWARE}}}
  gpu: {{hosts: [gpu-1], exclusive: true, hardware: {HARDWARE}}}
flavors:
  plain: {{node_class: general, vcpus: 2, ram: 2048, disk: 60}}
"""
TPM = {"hw:tpm_version": "2.0"}
VAULT = '  vault: {node_class: general, vcpus: 4, ram: 4096, disk: 60, extra_specs: {"hw:tpm_version": "2.0"}}'
MACHINE = {"resources:VCPU": "0", "resources:MEMORY_MB": "0", "resources:CUSTOM_GOLD": "1"}
NOWHERE = {"trait:CUSTOM_GONE": "required"}


def server_of(specs=None, host="gen-1", name="old", status="ACTIVE", **sizes):
    flavor = replace(Flavor(name, 2, 2048, 60, extra_specs=specs or {}), **sizes)
    return Server("0001", "ledger", "web", flavor, host, host, status)


@pytest.fixture
def first_problem(tmp_path):
    def first_problem(server, more_flavors="", **live_flavors):
        catalog = catalog_of(tmp_path, LAB_CLOUD, CLASSES + more_flavors)
        cloud = desired_cloud(catalog)
        flavors = {name: replace(flavor, **live_flavors.get(name, {})) for name, flavor in cloud.flavors.items()}
        flavors = {flavor.name: flavor for flavor in flavors.values()}
        (tmp_path / "cloud.json").write_text(dump_snapshot(replace(cloud, flavors=flavors, servers=(server,))))
        audit = ("audit", tmp_path / "catalog.yaml", "--snapshot", tmp_path / "cloud.json")
        problem = flavorctl(*audit, "--format", "json", status=None).json["servers"][0]
        assert ("openstack" in flavorctl(*audit, status=None).out) == bool(problem["command"])
        return problem

    return first_problem


@pytest.mark.parametrize(
    ("server", "obstacle"),
    [
        (server_of(ephemeral=150), "shrink its ephemeral disk of 150GiB; shelving it would destroy its ephemeral"),
        (server_of(disk=80), "shrink its root disk of 80GiB"),
        (server_of(vcpus=4), "leave it fewer vCPUs"),
        (server_of(ram=4096), "leave it less RAM"),
        (server_of({"resources:VGPU": "1"}), "take away a device (VGPU)"),
        (server_of({"pci_passthrough:alias": "a100:1"}), "take away a device (a100)"),
        (server_of(swap=512), "delete its swap disk"),
        (server_of(TPM), "delete the contents of its TPM; Nova does not shelve"),
        (server_of({"hw:tpm_model": "tpm-crb"}), "if its image gives it a TPM"),
        (server_of({"hw:pmem": "4GB"}), "erase its persistent memory"),
        (server_of({"hw:mem_encryption": "True"}), "encryption of its memory"),
        (server_of({"hw:ephemeral_encryption": "yes"}), "encryption of its disks"),
        (server_of({"os:secure_boot": "required"}), "Secure Boot"),
        (server_of({"accel:device_profile": "fpga"}), "with accelerators"),
        (server_of(MACHINE), "bare-metal"),
        (server_of(status="SHELVED_OFFLOADED", host=None), "it is shelved, on no host. Once it is ACTIVE or SHUTOFF"),
        (server_of(status="VERIFY_RESIZE"), "it is in the middle of a move"),
    ],
)
def test_a_server_with_no_safe_resize_gets_the_obstacle_and_no_command(first_problem, server, obstacle):
    problem = first_problem(server)
    assert (problem["problem"], problem["command"]) == ("flavor-gone", "") and obstacle in problem["cure"]


@pytest.mark.parametrize(
    "server", [server_of({"hw:mem_encryption": "false"}), replace(server_of(disk=80), volume_backed=True)]
)
def test_what_only_looks_like_an_obstacle_is_none(first_problem, server):
    assert "--flavor=plain" in first_problem(server)["command"]


def test_a_flavor_that_keeps_the_tpm_wins_over_a_closer_one(first_problem):
    problem = first_problem(server_of(TPM), VAULT)
    assert "--flavor=vault" in problem["command"] and "that user's credentials" in problem["cure"]


def test_a_flavor_that_the_next_apply_takes_the_tpm_from_is_not_chosen(first_problem):
    problem = first_problem(
        server_of(TPM), plain={"extra_specs": TPM | {"trait:CUSTOM_NODE_CLASS_GENERAL": "required"}}
    )
    assert problem["command"] == "" and "contents of its TPM" in problem["cure"]


def test_a_server_is_not_refreshed_to_its_flavor_once_that_has_lost_the_tpm(first_problem):
    stale = server_of(TPM, name="plain")
    assert (first_problem(stale)["problem"], first_problem(stale)["command"]) == ("stale-flavor", "")
    assert "--flavor=vault" in first_problem(stale, VAULT)["command"]


def test_a_server_is_not_refreshed_to_its_flavor_once_that_is_smaller(first_problem):
    stale, large = server_of(name="plain", ram=4096), "  large: {node_class: general, vcpus: 2, ram: 8192, disk: 60}"
    assert first_problem(stale)["command"] == "" and "less RAM" in first_problem(stale)["cure"]
    assert "--flavor=large" in first_problem(stale, large)["command"]


def test_the_client_is_given_the_flavors_id(first_problem):
    problem = first_problem(server_of(TPM), VAULT, vault={"id": "7"})
    assert "--flavor=7" in shlex.split(problem["command"])


@pytest.mark.parametrize(
    "changed",
    [{"name": "reservation:7"}, {"extra_specs": {"blazar:preemptible": "true"}}],
    ids=["lease", "preemptible"],
)
def test_no_server_is_resized_to_a_flavor_whose_servers_blazar_deletes(first_problem, changed):
    problem = first_problem(server_of(), plain=changed)
    assert problem["command"] == "" and problem["cure"].startswith("there is no flavor to resize it to")


@pytest.mark.parametrize(
    ("server", "command", "words"),
    [
        (server_of(ephemeral=150), "server migrate", "migrate it"),
        (server_of(TPM | {"hw:tpm_secret_security": "deployment"}), "server migrate", "migrate it"),
        (server_of(TPM), "", "TPM"),
        (server_of({"hw:pmem": "4GB"}), "", "shelving it would erase its persistent memory"),
        (server_of(MACHINE), "", "give up its machine"),
        (server_of(NOWHERE, disk=80), "server shelve", "and there is none to resize it to"),
        (server_of(NOWHERE, disk=80), "server shelve", "keeps its root disk"),
        (server_of(NOWHERE, ephemeral=150), "", "shelving it would destroy its ephemeral disk"),
        (server_of(NOWHERE | TPM), "", "does not shelve"),
    ],
)
def test_a_misplaced_server_is_moved_or_shelved_only_where_it_loses_nothing(first_problem, server, command, words):
    problem = first_problem(replace(server, host="gpu-1", node="gpu-1"))
    assert problem["problem"] == "exclusive-host" and words in problem["cure"]
    assert command in problem["command"] if command else not problem["command"]


@pytest.mark.parametrize(
    ("action", "specs", "where"),
    [
        ("resize", {}, {}),
        ("migrate", {"trait:CUSTOM_NODE_CLASS_GENERAL": "required"}, {"name": "plain", "host": "gpu-1"}),
        ("shelve", {"accel:device_profile": "fpga"}, {"name": "plain", "host": "gpu-1"}),
    ],
)
def test_every_command_that_parts_a_server_from_its_pci_devices_says_so(first_problem, action, specs, where):
    with_device = VAULT.replace('"hw:tpm_version": "2.0"', '"pci_passthrough:alias": "nvme:1"')
    problem = first_problem(server_of(specs | {"pci_passthrough:alias": "nvme:1"}, **where), with_device)
    assert f"server {action} " in problem["command"]
    assert "Its PCI devices stay on the old host, so first copy the data off any that is a disk" in problem["cure"]
    assert "PCI" not in first_problem(server_of(specs, **where))["cure"]
