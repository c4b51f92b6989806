"""Build extra specs to test against both flavorctl's records and Nova's validators, and run those validators."""

import json
import re
import subprocess
from pathlib import Path

from flavorctl.nova.keys.known import all_keys
from flavorctl.nova.keys.records import NOVA
from flavorctl.nova.standard_names import standard_resource_classes, standard_traits
from tests.lab import programs
from tests.lab.choice import RELEASE

FILLING = {"n": "1", "group": "", "class": "VCPU", "trait": "CUSTOM_X", "key": "pool", "path": ":a", "name": "Size"}
VALUES = {
    "boolean": ["true", "False", " YES ", "t", "0", "2", "enabled"],
    "integer": ["-1", "0", "1", "8", "9", "15", "16", "255", "256", "1_0", " 1", "1.0"],
    "cpus": ["0", "0-3,^2,6", "^0", "3-1", "1-2-3", "0, 1", "0,", ",0", "^^1", "1-^2", "0,^1-2"],
    "pages": ["small", "Large", "any", "2048", "1G", "1GB", "1GiB", "4kB", "2Mb", "2Mbit", "2mb", "2 MB", "1PB", "9B"],
    "aliases": ["a:1", "a:0", "a,b:1", "a:1, b:2", "a:1 ,b:2", "a", "a:1,", "a:1, :2", "a: 1", "a:b:1"],
    "pattern": ["A", "a,b", "a,", "a,,b", ",a", "a, b", "é", "0.5", "5"],
}
ODD_KEYS = """HW:cpu_policy hww:cpu_policy hw_cpu_policy hw:cpu_polcy hw: hw:numa_cpusX0 hw:numa_mem.01 hw:numa_mem.
traits:CUSTOM_X trait:X trait:CUSTOM_ trait:CUSTOM_x trait1:CUSTOM_X trait.1:X traitor:x resource:VGPU resources:VCPUS
resources_a-1:VGPU resources1:CUSTOM_A resources: aggregate_instance_extra_specs: aggregate_instance_extra_specs:a:b
capabilities:x capabilities:cpu_info capabilities:cpu_info:a-b capabilities:host:a accel:x os:x quota:x vmware:x
powervm:x hw_rng:x hw_video:x pci_passthrough:x billing:x note""".split()  # noqa: SIM905


def example(key):
    return re.sub(r"\{(\w+)\}", lambda part: FILLING[part[1]], key.name)


def flavor_keys():
    return [key for key in all_keys() if key.scope == "flavor"]


def probes():
    found = [
        (example(key), value)
        for key in flavor_keys()
        for value in [
            "",
            "bogus",
            *key.value.choices,
            *map(str.upper, key.value.choices),
            *VALUES.get(key.value.kind, []),
        ]
    ]
    long_groups = [f"resources{'g' * length}:X" for length in (64, 65)]
    found += [(key, value) for key in ODD_KEYS + long_groups for value in ("1", "required")]
    found += [(f"trait:{name}", "required") for name in sorted(standard_traits())]
    return found + [(f"resources2:{name}", "1") for name in sorted(standard_resource_classes())]


def ask_nova(**request):
    command = [programs.services(RELEASE) / "bin/python", "-W", "ignore", Path(__file__).with_name("ask_nova.py")]
    done = subprocess.run(command, input=json.dumps(request), capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def described(validators):
    """Describe Nova's validators in the records' terms. The probes cover those of traits and resource classes."""
    return {
        name.replace("{num}", "{n}").replace("{filter}", "{path}"): (
            value["type"],
            set(value.get("enum", ())),
            value.get("min"),
            value.get("max"),
        )
        for name, value in validators.items()
        if "{group}" not in name
    }


def registered(release):
    """Describe, in the same terms, the keys that every point version of the release is recorded to validate."""
    return {
        key.name: (
            {"boolean": "bool", "integer": "int"}.get(key.value.kind, "str"),
            {word for word in key.value.choices if dict(key.value.newer).get(word, 0) <= release.nova}
            - set(key.value.refused),
            key.value.minimum,
            key.value.maximum,
        )
        for key in flavor_keys()
        if key.owner == NOVA and key.validated_in(release) and "{group}" not in key.name
    }
