import json
import subprocess

import pytest

from flavorctl.nova.settings.pci_aliases import alias_refusals
from tests.builders.clouds_to_adopt import cloud_of, imported
from tests.driver import flavorctl
from tests.lab import programs
from tests.lab.choice import RELEASE

IDS = {"vendor_id": "1a2b", "product_id": "0C01"}
CARD = {**IDS, "device_type": "type-PCI"}
FIELDS = {
    "vendor_id": ["0x1a2b", "1a2", "*", 1234],
    "product_id": ["0c011", None],
    "device_type": ["type-PF", "type-VF", "type-pf", "vdpa", "none", ""],
    "numa_policy": ["socket", "legacy", "strict", "", None, ["required"]],
    "capability_type": ["pci", "usb"],
    "resource_class": ["codec", 1],
    "traits": ["A,B", ["A"]],
    "live_migratable": ["yes", " No ", "T", "maybe", True],
    "address": ["0000:01:00.0"],
    "name": ["a" * 256, "a" * 257],
}
ALIASES = [
    *([{**IDS, field: value}] for field, values in FIELDS.items() for value in values),
    *([one] for one in ({}, IDS, {"vendor_id": "1a2b"}, {"resource_class": "codec"}, {"traits": "A"})),
    *([CARD, {**CARD, **other}] for other in ({}, {"numa_policy": "legacy"}, {"numa_policy": "required"})),
    *([CARD, {**CARD, "device_type": "type-PF"}], [CARD, IDS], [IDS, CARD], [IDS, IDS]),
]
ASK_NOVA = """
import importlib.metadata, json, sys
from nova import conf, exception, objects
objects.register_all()
from nova.pci import request
conf.CONF([], default_config_files=[])
read = getattr(request, "get_alias_from_config", None) or request._get_alias_from_config

def refuses(lines, in_placement):
    conf.CONF.set_override("alias", lines, "pci")
    if "pci_in_placement" in conf.CONF.filter_scheduler:
        conf.CONF.set_override("pci_in_placement", in_placement, "filter_scheduler")
    try:
        getattr(read, "__wrapped__", read)()
    except exception.PciInvalidAlias:
        return True
    return False

json.dump([importlib.metadata.version("nova"), [refuses(*case) for case in json.load(sys.stdin)]], sys.stdout)
"""


@pytest.mark.lab
def test_the_refused_aliases_are_those_of_novas_own_reader():
    cases = [([{"name": "a", **one} for one in alias], on) for alias in ALIASES for on in (False, True)]
    request = json.dumps([(list(map(json.dumps, alias)), on) for alias, on in cases])
    command = [programs.services(RELEASE) / "bin/python", "-W", "ignore", "-c", ASK_NOVA]
    version, answers = json.loads(subprocess.check_output(command, input=request, text=True))
    for (alias, on), refused in zip(cases, answers, strict=True):
        refusals = alias_refusals(alias, int(version.partition(".")[0]), on)
        assert any(one.breaks_other_aliases for one in refusals) == refused, (alias, on)


def conf(*definitions, in_placement=False):
    lines = (f"alias = {json.dumps({'name': 'codec', **one})}" for one in definitions)
    return "\n".join(["[filter_scheduler]", f"pci_in_placement = {in_placement}", "[pci]", *lines])


@pytest.mark.parametrize(
    ("release", "text", "expected"),
    [
        ("2026.2", conf({"traits": "A"}, in_placement=True), ("neither a resource_class", "do not start")),
        ("2025.1", conf({"traits": "A"}, in_placement=True), ("boots fail", "later versions of 2025.1")),
        ("2024.1", conf({"traits": "A"}, in_placement=True), ("Its boots fail:",)),
        ("2025.1", conf({"resource_class": "A"}), ("pci_in_placement is off", "In later versions of 2025.1")),
        ("2026.2", conf(CARD, CARD, in_placement=True), ("2 definitions", "device_spec")),
        ("2023.1", conf(CARD, CARD, in_placement=True), ("2 definitions", "Its boots fail:")),
        ("yoga", conf(CARD, {**CARD, "numa_policy": "socket"}), ("differ in numa_policy", "any PCI alias")),
        ("yoga", conf(CARD, {**CARD, "device_type": "type-PF"}), ("differ in device_type",)),
        ("yoga", conf(IDS, IDS), ("none has a device_type",)),
        ("zed", conf({**IDS, "resource_class": "A"}), ("resource_class, which came with a later release",)),
        ("2024.2", conf({**IDS, "live_migratable": "yes"}), ("live_migratable, which came",)),
        ("2026.2", conf({**IDS, "numa_policy": ["hunter2"]}), ("invalid numa_policy",)),
        ("2026.2", conf({**IDS, "password = hunter2": ""}), ("a field, which no alias can have",)),
        ("2026.2", conf({"resource_class": "A"}, in_placement=True), None),
        ("2026.2", conf(CARD, CARD), None),
        ("2024.2", conf({"vendor_id": "1a2b"}), None),
        ("zed", conf(CARD, CARD, in_placement=True), None),
    ],
)
def test_an_alias_that_the_release_refuses_is_named(tmp_path, release, text, expected):
    (tmp_path / "nova.conf").write_text(text)
    options = ("--nova-conf", tmp_path / "nova.conf", "--release", release, "--format", "json")
    notes = flavorctl("init", tmp_path / "out", "--class", "gen,count=1,vcpus=8,ram=32GiB,disk=99", *options).json
    about_it = [note for note in notes["notes"] if "PCI alias codec" in note]
    assert len(about_it) == bool(expected)
    assert all(part in about_it[0] for part in expected or ())
    assert "hunter2" not in str(notes) + (tmp_path / "out/catalog.yaml").read_text()


@pytest.mark.parametrize(
    ("definitions", "policy", "types"),
    [
        ([{**IDS, "device_type": "type-PF", "numa_policy": "required"}], "required", {"codec": "type-PF"}),
        ([IDS], "legacy", {"codec": "none"}),
        ([CARD, {**CARD, "device_type": "type-VF"}], "legacy", {}),
    ],
)
def test_the_catalog_gets_the_policy_and_the_type_that_the_definitions_agree_on(tmp_path, definitions, policy, types):
    catalog, _ = imported(tmp_path, cloud_of(), conf(*definitions))
    assert (catalog.scheduler.pci_aliases, catalog.scheduler.pci_alias_device_types) == ({"codec": policy}, types)


@pytest.mark.parametrize(("values", "expected"), [(["yes"], True), ([" ON", "1"], True), (["yes", "no"], False)])
def test_an_alias_is_live_migratable_only_if_each_of_its_definitions_is(tmp_path, values, expected):
    catalog, _ = imported(tmp_path, cloud_of(), conf(*({**CARD, "live_migratable": value} for value in values)))
    assert catalog.scheduler.live_migratable_aliases == (("codec",) if expected else ())
