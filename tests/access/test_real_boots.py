"""`flavorctl access` beside real boots by each project's member, on random clouds.

FLAVORCTL_ACCESS_CLOUDS is the number of clouds for a longer run. Each host has a zone of its own, so that a member can
aim at it. The lab has no Cinder, so only the scheduler is asked about boots from a volume.
"""

import itertools
import json
import os
import random

import pytest

from flavorctl.nova.settings.scheduler import DEFAULT_FILTERS
from tests.builders.random_clouds import some
from tests.driver import flavorctl, write_catalog
from tests.lab.client import LabError

# Between them, these two clouds have every kind of way in, and a quota that allows nothing.
SEEDS = range(int(os.environ.get("FLAVORCTL_ACCESS_CLOUDS", "0"))) or [2, 8]
PROJECTS = ["web", "finance", "analytics"]
TRAITS = ["CUSTOM_A", "CUSTOM_B"]
PROPERTIES = [("hw_cpu_policy", "dedicated"), *((f"trait:{trait}", "required") for trait in TRAITS)]
IMAGES = [dict(itertools.compress(PROPERTIES, chosen)) for chosen in itertools.product([0, 1], repeat=3)]
SPECS = [
    ("trait:CUSTOM_A", "required"),
    ("trait:CUSTOM_B", "forbidden"),
    ("aggregate_instance_extra_specs:pool", "a"),
    ("hw:cpu_policy", "shared"),
]


def build(lab, rng, folder):
    """Return the hosts, and a catalog that has only the scheduler's settings."""
    shapes = [{"name": f"h{number}", "traits": some(rng, TRAITS, 0.7)} for number in range(5)]
    shapes[0]["numa_cells"] = [{"vcpus": 0, "pcpus": 64, "memory_mb": 65536}]
    shapes[1]["disk_gb"] = 30
    hosts = list(lab.reset(hosts=shapes))
    for host in hosts:
        lab.create_aggregate(f"zone-{host}", hosts=[host], zone=host)
    first, second, third = (lab.project_id(name) for name in rng.sample(PROJECTS, 3))
    tenants = [{"filter_tenant_id": first}, {"filter_tenant_id": f"{second},{third}"}, {"filter_tenant_id_2": second}]
    for number, metadata in enumerate([*rng.sample(tenants, 2), {"pool": "a"}]):
        members = rng.sample(hosts, 4 if "pool" in metadata else rng.randint(1, 2))
        lab.create_aggregate(f"aggregate-{number}", hosts=members, metadata=metadata)
    for trait in TRAITS:
        lab.placement("PUT", f"/traits/{trait}")
        lab.create_aggregate(trait, hosts=rng.sample(hosts, rng.randint(1, 2)), metadata={f"trait:{trait}": "required"})
    for number in range(3):
        granted = rng.sample(PROJECTS, rng.randint(1, 2)) if number == 0 or rng.random() < 0.2 else None
        specs, disk = dict(some(rng, SPECS, 0.2)), rng.choice([1, 1, 40])
        lab.create_flavor(f"f{number}", rng.choice([1, 2]), disk=disk, extra_specs=specs, projects=granted)
    for project in PROJECTS:
        quota = {"instances": -1, "cores": 0 if rng.random() < 0.1 else -1}
        lab.nova("PUT", f"/os-quota-sets/{lab.project_id(project)}", {"quota_set": quota})
    filters = [
        *DEFAULT_FILTERS,
        "AggregateInstanceExtraSpecsFilter",
        *some(rng, ["AggregateMultiTenancyIsolation"], 0.8),
    ]
    prefilters = {
        "enable_isolated_aggregate_filtering": rng.random() < 0.9,
        "limit_tenants_to_placement_aggregate": rng.random() < 0.4,
        "placement_aggregate_required_for_tenants": rng.random() < 0.15,
    }
    lab.configure(scheduler=prefilters, filter_scheduler={"enabled_filters": filters})
    settings = {"scheduler": prefilters | {"enabled_filters": filters}}
    return hosts, write_catalog(folder, f"cloud: {json.dumps(settings)}")


def rows_of(rows, project, flavor):
    of_flavor = [row for row in rows if row["flavor"] == flavor]
    own = [row for row in of_flavor if row["project"] == project]
    return [row for row in own or [row for row in of_flavor if row["project"] == "*"] if row["hosts"]]


def accepted_hosts(lab, project, flavor):
    """The real scheduler's hosts for each image's position in IMAGES, with and without a volume."""
    record = lab.flavors()[flavor]
    if not record["os-flavor-access:is_public"] and lab.project_id(project) not in lab.flavor_access(flavor):
        return {}
    # Nova's scheduler raises a TypeError if a pinned request both requires and forbids a trait.
    raising = {"hw_cpu_policy", *(key for key, value in record["extra_specs"].items() if value == "forbidden")}
    images = [number for number, image in enumerate(IMAGES) if len(raising & image.keys()) < 2]
    cases = list(itertools.product(images, [False, True]))
    requests = [
        {"flavor": flavor, "project": project, "image_properties": IMAGES[image], "volume_backed": volume}
        for image, volume in cases
    ]
    return dict(zip(cases, lab.accepted_hosts_batch(requests), strict=True))


@pytest.mark.parametrize("seed", SEEDS)
def test_access_agrees_with_boots_by_members(lab, tmp_path, seed):
    rng = random.Random(seed)
    hosts, catalog = build(lab, rng, tmp_path)
    rows = flavorctl("access", catalog, "--format", "json").json["access"]
    assert not any(row["undecided"] for row in rows)
    pairs = list(itertools.product(PROJECTS, sorted(lab.flavors())))

    for project, flavor in pairs:
        answers, own_rows = accepted_hosts(lab, project, flavor), rows_of(rows, project, flavor)
        assert {host for row in own_rows for host in row["hosts"]} == set().union(*answers.values()), (project, flavor)
        for row in own_rows:
            assert set(row["hosts"]) <= set(answers[IMAGES.index(row["image_properties"]), row["volume_backed"]]), row
            assert row["how"] == "image" or row["volume_backed"] or row["hosts"] == answers[0, False], row

    for number, properties in enumerate(IMAGES):
        lab.create_image(f"image-{number}", **properties)

    def landing(project, flavor, image, zone=None):
        try:
            server = lab.boot(flavor, project=project, image=f"image-{IMAGES.index(image)}", zone=zone)
        except LabError as error:
            assert error.status in (400, 403), error
            return "over quota" if "Quota exceeded" in str(error) else None
        return server["host"] if server["status"] == "ACTIVE" else None

    for project, flavor in pairs:
        own_rows = rows_of(rows, project, flavor)
        for row in (row for row in own_rows if not row["volume_backed"]):
            host = rng.choice(row["hosts"])
            expected = {True: [host], False: ["over quota"], None: [host, "over quota"]}[row["quota_allows"]]
            assert landing(project, flavor, row["image_properties"], host) in expected, (project, row)
        # One boot goes where Nova likes, and one is aimed at a host that no row has, with the traits that it has.
        listed = {host for row in own_rows for host in row["hosts"]}
        assert landing(project, flavor, rng.choice(IMAGES)) in {*listed, None, "over quota"}, (project, flavor)
        if closed := sorted(set(hosts) - listed):
            host = rng.choice(closed)
            image = {f"trait:{trait}": "required" for trait in TRAITS if trait in lab.traits(host)}
            assert landing(project, flavor, image, host) in (None, "over quota"), (project, flavor, host)
