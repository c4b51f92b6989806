"""Approvals, `plan --strict` and `--only` on the lab."""

from tests.builders.pipeline_runs import approval_lines, pasted
from tests.driver import LAB_CLOUD, converge, flavorctl, write_catalog

CLASSES = "node_classes: {general: {hosts: [gen-01, gen-02]}}"


def catalog(folder, *parts, **sizes):
    entries = (f"  {name}: {{node_class: general, vcpus: {n}, ram: 512, disk: 1}}\n" for name, n in sizes.items())
    return write_catalog(folder, LAB_CLOUD, CLASSES, "flavors:\n" + "".join(entries), *parts)


def vcpus(lab):
    """Leave out the flavors in which flavorctl keeps its recovery records."""
    return {name: flavor["vcpus"] for name, flavor in lab.flavors().items() if not name.startswith("flavorctl-")}


def test_what_was_approved_on_a_snapshot_is_applied_after_a_boot_and_not_undone(lab, tmp_path):
    converge(catalog(tmp_path, a=1, b=1, old=1))
    lab.boot("old", project="web")
    flavorctl("snapshot", "--out", snapshot := tmp_path / "cloud.json")
    path = catalog(tmp_path, a=2, b=1)
    approvals = pasted(flavorctl("plan", path, "--prune", "--strict", "--snapshot", snapshot, status=1).out)
    assert len(approval_lines(approvals)) == 2
    lab.boot("old", project="finance")
    assert pasted(flavorctl("apply", path, "--prune", "--yes", status=1).out) == approvals

    catalog(tmp_path, approvals, a=2, b=1)
    lab.forget_requests()
    flavorctl("plan", path, "--prune", "--strict", "--out", tmp_path / "plan.json")
    assert lab.writes() == []
    flavorctl("apply", "--plan", tmp_path / "plan.json", "--record", record := tmp_path / "record.json")
    assert flavorctl("plan", path, "--prune", "--check", "--strict").out.count("can be removed") == 2

    undo = flavorctl("plan", "--undo", record, "--strict", status=1)
    assert "apply needs --allow-replace" in undo.out and not approval_lines(undo.out)
    flavorctl("plan", "--undo", record, "--strict", "--allow-replace")


def test_only_leaves_a_replace_that_was_cut_short_to_a_later_apply(lab, proxy, tmp_path):
    converge(catalog(tmp_path, a=1, b=1))
    flavor_id = lab.flavors()["a"]["id"]
    path = catalog(tmp_path, a=2, b=2, new=1)
    catalog(tmp_path, pasted(flavorctl("plan", path).out), a=2, b=2, new=1)
    proxy.inject(503, "POST", "/flavors$", times=None)
    flavorctl("apply", path, "--yes", "--only", "a", status=1)
    proxy.clear()
    assert vcpus(lab) == {"b": 1}

    flavorctl("apply", path, "--yes", "--only", "new", "--record", record := tmp_path / "record.json")
    assert vcpus(lab) == {"b": 1, "new": 1}
    flavorctl("apply", "--undo", record, "--yes")
    assert vcpus(lab) == {"b": 1}
    converge(path)
    assert lab.flavors()["a"]["id"] == flavor_id
