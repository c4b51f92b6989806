"""Assertions on the lab: real boots agree with them, and a refused change writes nothing."""

import pytest

from flavorctl.plan.guards import FLAGS
from tests.driver import LAB_CLOUD, converge, errors, flavorctl, write_catalog
from tests.lab.client import LabError

TRAIT = "trait:CUSTOM_NODE_CLASS_GPU"


def catalog(folder, gpu="", granted="ml-research", more=""):
    return write_catalog(
        folder,
        LAB_CLOUD,
        f"""
        access_lists: {{ml: [ml-research]}}
        node_classes:
          general: {{hosts: [gen-01], availability_zone: az1}}
          gpu: {{hosts: [gpu-01], exclusive: true, {gpu}}}
        flavors:
          m1.large: {{node_class: general, vcpus: 1, ram: 512, disk: 1}}
          g1.large: {{node_class: gpu, vcpus: 1, ram: 512, disk: 1, projects: [{granted}]}}
        assertions:
          - {{node_class: gpu, only: [ml]}}
          - {{project: web, can_boot: m1.large, zone: az1}}
          - {{project: web, cannot_boot: "g*"}}
          {more}
        """,
    )


def refused(path, *flags):
    return errors(flavorctl("plan", path, "--format", "json", *flags, status=1).json["findings"])


def test_members_boot_as_the_assertions_say_and_no_flag_gets_a_breaking_change_through(lab, tmp_path):
    converge(catalog(tmp_path))
    assert lab.boot("m1.large", project="web", zone="az1")["host"] == "gen-01"
    assert lab.boot("g1.large", project="ml-research")["host"] == "gpu-01"
    with pytest.raises(LabError):
        lab.boot("g1.large", project="web")

    lab.forget_requests()
    path = catalog(tmp_path, granted="ml-research, web")
    assert "assertion-broken" in flavorctl("apply", path, "--yes", *FLAGS, status=1).out
    flavorctl("plan", path, "--out", tmp_path / "plan.json", *FLAGS, status=1)
    assert lab.writes() == [] and not (tmp_path / "plan.json").exists()

    (failure,) = refused(catalog(tmp_path, more="- {project: web, can_boot: m1.large, zone: nova}"))
    assert "cannot boot m1.large in the zone nova" in failure["message"]


def test_the_way_in_that_a_failure_shows_is_real_and_the_suggested_fix_closes_it(lab, tmp_path):
    converge(catalog(tmp_path))
    lab.create_flavor("stray")
    lab.create_image("own", **{TRAIT: "required"})
    (failure,) = refused(tmp_path)
    assert failure["message"].endswith(
        f"project analytics can boot the public flavor stray on gpu-01, from an image of its own with {TRAIT}=required"
    )
    assert lab.boot("stray", project="analytics", image="own")["host"] == "gpu-01"

    converge(catalog(tmp_path, gpu="access_lists: [ml]"), "--allow-stranding")
    assert lab.boot("stray", project="analytics", image="own")["status"] == "ERROR"


def test_a_saved_plan_and_a_plan_that_waited_for_consent_are_judged_again(lab, tmp_path, monkeypatch):
    path = catalog(tmp_path)
    flavorctl("plan", path, "--out", tmp_path / "plan.json")
    monkeypatch.setattr("flavorctl.cli.output.confirm", lambda _: lab.create_flavor("stray"))
    for arguments in ((path,), ("--plan", tmp_path / "plan.json")):
        error = " ".join(flavorctl("apply", *arguments, *FLAGS, status=1).err.split())
        assert "an assertion would not hold" in error and "flavor stray on gpu-01" in error
    assert lab.writes() == []


def test_importing_a_grant_that_breaks_an_assertion_is_refused_and_another_change_keeps_them(lab, tmp_path):
    path = catalog(tmp_path)
    converge(path)
    before, flavor = path.read_text(), lab.flavors()["g1.large"]["id"]
    lab.nova("POST", f"/flavors/{flavor}/action", {"addTenantAccess": {"tenant": lab.project_id("finance")}})
    run = flavorctl("import", "--into", path, "--flavor", "g1.large", status=1)
    assert "assertion-broken" in run.text and path.read_text() == before

    lab.create_flavor("new", extra_specs={TRAIT: "forbidden"})
    flavorctl("import", "--into", path, "--flavor", "new")
    assert "new:" in path.read_text() and path.read_text().endswith(before[before.index("assertions:") :])
