"""No command that audit prints destroys a disk or a TPM's contents."""

import itertools
import shlex
from dataclasses import replace

import pytest

from flavorctl.catalog.desired import desired_cloud
from flavorctl.cloud.snapshot import dump_snapshot
from flavorctl.model import Cloud, Flavor, Server
from flavorctl.nova.resizing import resize_notes, resize_obstacle
from tests.driver import LAB_CLOUD, catalog_of, flavorctl, write_catalog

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
def first_fault(tmp_path):
    def first_fault(server, more_flavors="", **live_flavors):
        catalog = catalog_of(tmp_path, LAB_CLOUD, CLASSES + more_flavors)
        cloud = desired_cloud(catalog)
        flavors = {name: replace(flavor, **live_flavors.get(name, {})) for name, flavor in cloud.flavors.items()}
        (tmp_path / "cloud.json").write_text(dump_snapshot(replace(cloud, flavors=flavors, servers=(server,))))
        audit = ("audit", tmp_path / "catalog.yaml", "--snapshot", tmp_path / "cloud.json")
        fault = flavorctl(*audit, "--format", "json", status=None).json["servers"][0]
        assert ("openstack" in flavorctl(*audit, status=None).out) == bool(fault["command"])
        return fault

    return first_fault


@pytest.mark.parametrize(
    ("server", "obstacle"),
    [
        (server_of(ephemeral=150), "shrink its ephemeral disk of 150GiB; shelving it would destroy its ephemeral"),
        (server_of(disk=80), "shrink its root disk of 80GiB"),
        (server_of(swap=512), "delete its swap disk"),
        (server_of(TPM), "delete the contents of its TPM; Nova does not shelve"),
        (server_of({"hw:tpm_model": "tpm-crb"}), "if its image gives it a TPM"),
        (server_of({"hw:pmem": "4GB"}), "erase its persistent memory"),
        (server_of({"hw:mem_encryption": "True"}), "encryption of its memory"),
        (server_of({"hw:ephemeral_encryption": "yes"}), "encryption of its disks"),
        (server_of({"os:secure_boot": "required"}), "Secure Boot"),
        (server_of({"accel:device_profile": "fpga"}), "with accelerators"),
        (server_of(MACHINE), "bare-metal"),
        (server_of(status="SHELVED_OFFLOADED", host=None), "ACTIVE or SHUTOFF"),
    ],
)
def test_a_server_with_no_harmless_resize_gets_the_obstacle_and_no_command(first_fault, server, obstacle):
    fault = first_fault(server)
    assert (fault["problem"], fault["command"]) == ("flavor-gone", "") and obstacle in fault["cure"]


@pytest.mark.parametrize(
    "server", [server_of({"hw:mem_encryption": "false"}), replace(server_of(disk=80), volume_backed=True)]
)
def test_what_only_looks_like_an_obstacle_is_none(first_fault, server):
    assert "--flavor=plain" in first_fault(server)["command"]


def test_a_flavor_that_keeps_the_tpm_wins_over_a_closer_one(first_fault):
    fault = first_fault(server_of(TPM), VAULT)
    assert "--flavor=vault" in fault["command"] and "owner's credentials" in fault["cure"]


def test_a_flavor_that_the_next_apply_takes_the_tpm_from_is_not_chosen(first_fault):
    fault = first_fault(server_of(TPM), plain={"extra_specs": TPM | {"trait:CUSTOM_NODE_CLASS_GENERAL": "required"}})
    assert fault["command"] == "" and "contents of its TPM" in fault["cure"]


def test_a_server_is_not_refreshed_to_its_flavor_once_that_has_lost_the_tpm(first_fault):
    stale = server_of(TPM, name="plain")
    assert (first_fault(stale)["problem"], first_fault(stale)["command"]) == ("stale-flavor", "")
    assert "--flavor=vault" in first_fault(stale, VAULT)["command"]


def test_a_name_that_is_another_flavors_id_is_not_given_to_the_client(first_fault):
    fault = first_fault(server_of(TPM), VAULT, plain={"id": "vault"}, vault={"id": "7"})
    assert "--flavor=7" in shlex.split(fault["command"])


@pytest.mark.parametrize(
    ("server", "command", "words"),
    [
        (server_of(ephemeral=150), "server migrate", "migrate it"),
        (server_of(TPM | {"hw:tpm_secret_security": "deployment"}), "server migrate", "migrate it"),
        (server_of(TPM), "", "only the user who booted it"),
        (server_of({"hw:pmem": "4GB"}), "", "shelving it would erase its persistent memory"),
        (server_of(MACHINE), "", "give up its machine"),
        (server_of(NOWHERE, disk=80), "server shelve", "keeps its root disk"),
        (server_of(NOWHERE, ephemeral=150), "", "shelving it would destroy its ephemeral disk"),
        (server_of(NOWHERE | TPM), "", "does not shelve"),
    ],
)
def test_a_misplaced_server_is_moved_or_shelved_only_where_it_loses_nothing(first_fault, server, command, words):
    fault = first_fault(replace(server, host="gpu-1", node="gpu-1"))
    assert fault["problem"] == "exclusive-host" and words in fault["cure"]
    assert command in fault["command"] if command else not fault["command"]


def test_a_resize_that_is_allowed_keeps_the_tpm_whatever_the_image_asks_for():
    def tpm(flavor, image):
        """Nova's get_vtpm_constraint, with "refused" where the two conflict."""
        if any(own and imaged and own != imaged for own, imaged in zip(flavor, image, strict=True)):
            return "refused"
        version, model = (own or imaged for own, imaged in zip(flavor, image, strict=True))
        return version and (version, model or "tpm-tis")

    def specs(pair):
        return {key: value for key, value in zip(("hw:tpm_version", "hw:tpm_model"), pair, strict=True) if value}

    pairs = list(itertools.product((None, "1.2", "2.0"), (None, "tpm-tis", "tpm-crb")))
    allowed = [
        (old, new)
        for old, new in itertools.product(pairs, pairs)
        if not resize_obstacle(server_of(specs(old)), server_of(specs(new)).flavor)
    ]
    assert len(allowed) > len(pairs)
    for (old, new), image in itertools.product(allowed, pairs):
        assert tpm(old, image) in (None, "refused") or tpm(new, image) in (tpm(old, image), "refused")


SCRATCH, PLAIN = Flavor("scratch", 2, 2048, 30, ephemeral=150), Flavor("plain", 2, 2048, 60)
RETIRED, LARGER = replace(SCRATCH, public=False), replace(SCRATCH, name="larger", ephemeral=200)


@pytest.mark.parametrize(
    ("before", "after", "noted"),
    [
        ([SCRATCH], [RETIRED], True),
        ([SCRATCH], [replace(SCRATCH, ephemeral=100)], True),
        ([SCRATCH], [], True),
        ([RETIRED], [], True),
        ([RETIRED, LARGER], [RETIRED], True),
        ([SCRATCH], [RETIRED, replace(LARGER, public=False, projects=frozenset({"another"}))], True),
        ([SCRATCH], [RETIRED, LARGER], False),
        ([SCRATCH], [replace(SCRATCH, vcpus=1)], False),
        ([RETIRED], [RETIRED, replace(PLAIN, name="new")], False),
    ],
)
def test_a_plan_notes_the_servers_that_it_leaves_no_flavor(before, after, noted):
    servers = (Server("1", "a", "web", SCRATCH), Server("2", "b", "web", SCRATCH), Server("3", "c", "web", PLAIN))
    clouds = (Cloud(flavors={f.name: f for f in (*flavors, PLAIN)}, servers=servers) for flavors in (before, after))
    notes = list(resize_notes(*clouds))
    assert len(notes) == noted
    assert all(note.startswith("2 servers of scratch") and "ephemeral disk of 150GiB" in note for note in notes)


def test_plan_shows_the_note_for_a_retirement(tmp_path):
    cloud = Cloud(flavors={"scratch": SCRATCH, "plain": PLAIN}, servers=(Server("1", "a", "web", SCRATCH),))
    (tmp_path / "cloud.json").write_text(dump_snapshot(cloud))
    flavors = "flavors: {scratch: {vcpus: 2, ram: 2048, disk: 30, ephemeral: 150, retired: true}}"
    plan = flavorctl("plan", write_catalog(tmp_path, flavors), "--snapshot", tmp_path / "cloud.json")
    assert "1 server of scratch would have no flavor left to resize to" in " ".join(plan.out.split())


def test_the_notes_on_many_flavors_fit_on_a_screen():
    flavors = {f"scratch-{n}": replace(SCRATCH, name=f"scratch-{n}") for n in range(100)}
    existing = Cloud(flavors=flavors, servers=tuple(Server(name, name, "web", f) for name, f in flavors.items()))
    *named, rest = resize_notes(existing, Cloud(flavors={"plain": PLAIN}))
    assert len(named) == 10 and rest.startswith("90 more servers")


@pytest.mark.parametrize(
    ("action", "specs", "where"),
    [
        ("resize", {}, {}),
        ("migrate", {"trait:CUSTOM_NODE_CLASS_GENERAL": "required"}, {"name": "plain", "host": "gpu-1"}),
        ("shelve", {"accel:device_profile": "fpga"}, {"name": "plain", "host": "gpu-1"}),
    ],
)
def test_every_command_that_parts_a_server_from_its_pci_devices_says_so(first_fault, action, specs, where):
    fault = first_fault(server_of(specs | {"pci_passthrough:alias": "nvme:1"}, **where))
    assert f"server {action} " in fault["command"]
    assert "Its PCI devices stay on the old host, so first copy the data off any that is a disk" in fault["cure"]
    assert "PCI" not in first_fault(server_of(specs, **where))["cure"]
