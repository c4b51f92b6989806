"""Flavors on reserved classes, what drift does to the catalog's promises, and assertions."""

import pytest

from tests.builders.checked_clouds import SIZES, CheckedCloud, sections
from tests.builders.clouds_to_adopt import ML, WEB, flavor

ON_GPU = {"trait:CUSTOM_NODE_CLASS_GPU": "required"}
ONLY_ML = "assertions: [{node_class: gpu, only: [ml]}]"


def test_a_foreign_flavor_on_an_exclusive_class_is_one_error(tmp_path):
    site = CheckedCloud(tmp_path)
    site.put(flavor("rogue", ON_GPU, public=False, projects=frozenset({WEB})))
    assert "rogue (granted to web)" in site.only("error", "foreign-flavor", 1)["message"]
    site.run("--check", command="plan", status=3)


@pytest.mark.parametrize(
    ("own", "part"), [("", "unmanaged: {flavors: [rogue]}"), ("ignore: [{rule: foreign-flavor, key: rogue}]", "")]
)
def test_a_foreign_flavor_on_a_class_for_some_projects_can_be_accepted(tmp_path, own, part):
    site = CheckedCloud(tmp_path, sections(general="projects: [web]"))
    site.put(
        flavor("rogue", {"trait:CUSTOM_NODE_CLASS_GENERAL": "required", "trait:CUSTOM_NODE_CLASS_GPU": "forbidden"})
    )
    assert "reserved for projects, but rogue (public)" in site.only("error", "foreign-flavor", 1)["message"]
    site.write(sections(general=f"projects: [web], {own}"), part)
    site.assert_quiet()


def test_a_foreign_flavor_that_only_drift_lets_in_is_found(tmp_path):
    site = CheckedCloud(tmp_path)
    site.put(flavor("plain", public=False))
    site.assert_quiet()
    site.edit_aggregate("gpu", metadata={})
    assert site.only("error", "foreign-flavor", 1)["suggestion"].startswith("apply the catalog")


@pytest.mark.parametrize(
    ("specs", "rule"), [(ON_GPU, "exclusive-reached"), ({"trait:STORAGE_DISK_SSD": "required"}, "no-host")]
)
def test_an_edit_by_hand_that_breaks_a_promise_is_an_error_that_lint_does_not_see(tmp_path, specs, rule):
    site = CheckedCloud(tmp_path, sections(flavors=f"m2: {{{SIZES}, node_class: general}}"))
    site.edit_flavor("m1", extra_specs=specs)
    assert "m1" in site.only("error", rule, 1)["message"]
    site.run(command="lint")


def test_a_class_that_has_lost_its_projects_is_an_error(tmp_path):
    site = CheckedCloud(tmp_path, sections(gpu="projects: [ml]"))
    site.edit_aggregate("gpu", metadata=ON_GPU)
    assert "no aggregate reserves gpu-[01-02]" in site.only("error", "pin-widened", 1)["message"]


def test_a_catalog_that_was_never_applied_is_only_drift(tmp_path):
    site = CheckedCloud(tmp_path, "")
    site.write(sections(gpu="projects: [ml]"))
    assert site.findings(3) == []


def test_an_assertion_is_judged_on_the_cloud_as_it_is(tmp_path):
    site = CheckedCloud(tmp_path, sections(), ONLY_ML)
    site.assert_quiet()
    site.edit_flavor("g1", projects=frozenset({ML, WEB}))
    found = site.only("error", "assertion-broken", 1)
    assert "web" in found["message"] and found["suggestion"].startswith("apply the catalog")
    site.run(command="lint")


def test_an_assertion_is_reported_once_whether_it_fails_now_later_or_both(tmp_path):
    site = CheckedCloud(tmp_path, sections(), ONLY_ML)
    widened = sections().replace("projects: [ml]", "projects: [ml, web]")
    site.write(widened, ONLY_ML)
    assert site.only("error", "assertion-broken", 1)["message"].startswith("this holds now")
    site.apply(widened, ONLY_ML)
    both = site.only("error", "assertion-broken", 1)
    site.edit_flavor("m1", description="edited")
    assert site.only("error", "assertion-broken", 1) == both
