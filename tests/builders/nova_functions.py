"""Run by the lab's Python: what Nova's own functions make of each case in the JSON list on stdin."""

import inspect
import json
import sys
import uuid
from pathlib import Path

from nova import conf, exception, objects

objects.register_all()
conf.CONF([], default_config_files=[])
sys.path.insert(0, str(Path(__file__).parents[1] / "lab/services"))

from driver import numa_topology  # noqa: E402
from nova.compute import api  # noqa: E402
from nova.scheduler import request_filter, utils  # noqa: E402
from nova.virt import hardware  # noqa: E402

GLANCE_FIELDS = ("min_ram", "min_disk", "size")
ALWAYS_ON = (
    "packed_virtqueue_filter",
    "ephemeral_encryption_filter",
    "virtio_sound_filter",
    "tpm_secret_security_filter",
)


def glance_image(case):
    properties = dict(case["image"])
    sizes = {name: int(properties.pop(name)) for name in GLANCE_FIELDS if name in properties}
    return {"id": str(uuid.UUID(int=1)), "name": "image", "properties": properties, **sizes}


def flavor_of(case):
    sizes = {"vcpus": case["vcpus"], "memory_mb": case["ram"], "root_gb": 1, "ephemeral_gb": 0, "swap": 0}
    return objects.Flavor(name="flavor", extra_specs=case["specs"], **sizes)


def flavor_and_image(case):
    return flavor_of(case), objects.ImageMeta.from_dict(glance_image(case))


def guest(case):
    """The API's checks of a flavor and an image, then the scheduler's request and the driver's topology."""
    try:
        api.API._validate_flavor_image_nostatus(None, glance_image(case), flavor_of(case), root_bdm=None)
        flavor, image = flavor_and_image(case)
        numa = hardware.numa_get_constraints(flavor, image)
        spec = objects.RequestSpec(flavor=flavor, image=image, is_bfv=False)
        for name in ALWAYS_ON:
            if hasattr(request_filter, name):
                getattr(request_filter, name)(None, spec)
        groups = utils.ResourceRequest.from_request_spec(spec)._rg_by_id
    except (exception.NovaException, ValueError) as error:
        return {"refused": f"{type(error).__name__}: {error}"}
    try:
        best = hardware.get_best_cpu_topology(flavor, image)
        topology = {"sockets": best.sockets, "cores": best.cores, "threads": best.threads}
    except exception.ImageVCPULimitsRangeImpossible:
        topology = None
    cells = numa.cells if numa else []
    return {
        "cells": [[len(cell.cpuset), len(cell.pcpuset), cell.memory] for cell in cells],
        "page_size": {-1: "small", -2: "large", -3: "any"}.get(cells[0].pagesize, cells[0].pagesize) if cells else None,
        "groups": {
            suffix or "": [group.resources, sorted(group.required_traits), sorted(group.forbidden_traits)]
            for suffix, group in groups.items()
        },
        "root_traits": sorted(spec.root_required),
        "topology": topology,
    }


def fill(case):
    """How many such guests a host's cells take, one after another, up to `most`."""
    host = objects.NUMATopology.obj_from_db_obj(numa_topology(case["host"]))
    limits = objects.NUMATopologyLimits(cpu_allocation_ratio=4.0, ram_allocation_ratio=1.0)
    has_mapping = "provider_mapping" in inspect.signature(hardware.numa_fit_instance_to_host).parameters
    mapping = {"provider_mapping": None} if has_mapping else {}
    for taken in range(case["most"]):
        wanted = hardware.numa_get_constraints(*flavor_and_image(case))
        if not (fitted := hardware.numa_fit_instance_to_host(host, wanted, limits=limits, **mapping)):
            return taken
        host = hardware.numa_usage_from_instance_numa(host, fitted)
    return case["most"]


def image_fields(_case):
    """Each field of ImageMetaProps with its type and its choices, and the old names."""
    fields = {
        name: [type(field).__name__, sorted(getattr(field._type, "_valid_values", ()))]
        for name, field in objects.ImageMetaProps.fields.items()
    }
    return {"fields": fields, "old_names": objects.ImageMetaProps._legacy_property_map}


def read_image(properties):
    """The properties as ImageMetaProps holds them, or None if it refuses them."""
    try:
        read = objects.ImageMetaProps.from_dict(dict(properties))
    except (exception.NovaException, ValueError):
        return None
    return {name: str(read.get(name)) for name in read.fields if name in read}


FUNCTIONS = {function.__name__: function for function in (guest, fill, image_fields, read_image)}
json.dump([FUNCTIONS[sys.argv[1]](case) for case in json.load(sys.stdin)], sys.stdout)
