import pytest

from flavorctl import stored
from flavorctl.catalog.desired import desired_cloud
from flavorctl.catalog.load import load_catalog
from flavorctl.cloud.snapshot import dump_snapshot, load_snapshot
from flavorctl.plan.build import build_plan
from flavorctl.plan.rejudging import judged_again
from flavorctl.plan.saved import dump_plan, load_plan
from tests.builders.plans import bare_cloud, cloud_of, plan_of
from tests.driver import REFERENCE, REPOSITORY, flavorctl, write_catalog

SNAPSHOT = REPOSITORY / "examples/snapshot.json"
FLAVORS = "flavors:\n" + "".join(f"  f{number}: {{vcpus: 1, ram: 512, disk: 1}}\n" for number in range(20))


def test_a_saved_plan_does_not_grow_with_the_hosts_and_gets_its_placement_back(tmp_path):
    sizes = set()
    for hosts in (2, 200):
        cloud = bare_cloud([f"h{number}" for number in range(hosts)])
        plan = plan_of(tmp_path, cloud, FLAVORS)
        sizes.add((tmp_path / "plan.json").write_text(dump_plan(plan)))
        assert len(plan.placement[0].gained) == hosts
        assert judged_again(load_plan(tmp_path / "plan.json"), cloud) == plan
    assert len(sizes) == 1


@pytest.mark.parametrize("folder", sorted(REPOSITORY.glob("catalogs/*")), ids=lambda folder: folder.name)
def test_declared_hardware_survives_in_a_plan_and_a_snapshot(tmp_path, folder):
    """The sizes of huge pages, in catalogs/nfv, are the only keys that are numbers."""
    catalog, path = load_catalog(folder), tmp_path / "saved.json"
    plan, _ = build_plan(catalog, load_snapshot(SNAPSHOT))
    path.write_text(dump_plan(plan))
    assert load_plan(path).declarations == plan.declarations
    cloud = desired_cloud(catalog)
    path.write_text(dump_snapshot(cloud))
    assert [node.numa_cells for node in load_snapshot(path).nodes] == [node.numa_cells for node in cloud.nodes]


def test_a_plan_that_could_not_be_read_is_not_written(tmp_path, monkeypatch):
    (tmp_path / "cloud.json").write_text(dump_snapshot(bare_cloud()))
    monkeypatch.setattr(stored, "MAX_FILE_BYTES", 10_000)
    arguments = (
        write_catalog(tmp_path, FLAVORS),
        "--snapshot",
        tmp_path / "cloud.json",
        "--out",
        tmp_path / "plan.json",
    )
    assert "the plan was not written" in flavorctl("plan", *arguments, status=1).err
    assert not (tmp_path / "plan.json").exists()


@pytest.mark.parametrize("output_format", ["text", "markdown", "json"])
def test_the_title_names_the_cloud_and_the_catalog(output_format):
    out = flavorctl("plan", REFERENCE, "--snapshot", SNAPSHOT, "--format", output_format).out.splitlines()
    title = "".join({"text": out[-1:], "markdown": out[:1], "json": out[:4]}[output_format])
    assert all(part in title for part in ("RegionOne", "https://keystone.example.org/v3", "reference/catalog.yaml"))


def test_a_saved_plan_is_judged_with_the_declared_hardware_at_both_ends(tmp_path):
    classes = "node_classes: {a: {hosts: [h1], hardware: {vcpus: 32, ram: 64GiB, disk: 1000, numa_cells: 2}}}"
    classes += "\ncloud: {scheduler: {enabled_filters: [ComputeFilter, NUMATopologyFilter]}}"
    flavor = 'flavors: {f: {node_class: a, vcpus: 4, ram: 4096, extra_specs: {"hw:numa_nodes": %d}}}'
    cloud = cloud_of(tmp_path, classes, flavor % 2)
    plan = plan_of(tmp_path, cloud, classes, flavor % 4)
    assert [guard.flag for guard in plan.guards] == ["--allow-no-host"]
    assert judged_again(plan, cloud).guards == plan.guards
