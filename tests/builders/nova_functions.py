"""Run by the lab's Python: what Nova's own functions make of each case in the JSON list on stdin."""

import json
import sys
from pathlib import Path

from nova import conf, exception, objects

objects.register_all()
conf.CONF([], default_config_files=[])
sys.path.insert(0, str(Path(__file__).parents[1] / "lab/services"))

from driver import numa_topology  # noqa: E402
from nova.scheduler import utils  # noqa: E402
from nova.virt import hardware  # noqa: E402


def flavor_and_image(case):
    sizes = {"vcpus": case["vcpus"], "memory_mb": case["ram"], "root_gb": 1, "ephemeral_gb": 0, "swap": 0}
    image = objects.ImageMeta.from_dict({"name": "image", "properties": dict(case["image"])})
    return objects.Flavor(name="flavor", extra_specs=case["specs"], **sizes), image


def guest(case):
    """The checks of API._validate_flavor_image_numa_pci, then the scheduler's request and the driver's topology."""
    try:
        flavor, image = flavor_and_image(case)
        for name in ("mem_encryption", "pmu", "realtime_cpu", "vif_multiqueue", "packed_virtqueue"):
            getattr(hardware, f"get_{name}_constraint")(flavor, image)
        hardware.get_number_of_serial_ports(flavor, image)
        hardware.get_cpu_topology_constraints(flavor, image)
        numa = hardware.numa_get_constraints(flavor, image)
        spec = objects.RequestSpec(flavor=flavor, image=image, is_bfv=False)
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
        "topology": topology,
    }


def fill(case):
    """How many such guests a host's cells take, one after another, up to `most`."""
    host = objects.NUMATopology.obj_from_db_obj(numa_topology(case["host"]))
    limits = objects.NUMATopologyLimits(cpu_allocation_ratio=4.0, ram_allocation_ratio=1.0)
    for taken in range(case["most"]):
        wanted = hardware.numa_get_constraints(*flavor_and_image(case))
        if not (fitted := hardware.numa_fit_instance_to_host(host, wanted, None, limits)):
            return taken
        host = hardware.numa_usage_from_instance_numa(host, fitted)
    return case["most"]


json.dump([{"guest": guest, "fill": fill}[sys.argv[1]](case) for case in json.load(sys.stdin)], sys.stdout)
