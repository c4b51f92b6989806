from dataclasses import replace

import pytest

from flavorctl.model import Flavor
from flavorctl.plan.values import Effect
from tests.builders.plans import FLAVORS, classes, cloud_of, guards, plan_of
from tests.driver import LAB_CLOUD

BY_AGGREGATE = "cloud: {pinning: aggregate}"


def with_outsider(cloud, **specs):
    return replace(cloud, flavors={**cloud.flavors, "other": Flavor("other", 1, 512, id="x", extra_specs=specs)})


@pytest.mark.parametrize("settings", [LAB_CLOUD, ""])
def test_a_moved_host_is_lost_by_one_class_and_gained_by_the_other(tmp_path, settings):
    cloud = cloud_of(tmp_path, settings, classes(), FLAVORS)
    plan = plan_of(tmp_path, cloud, settings, classes("h1", "h2, h3, h4"), FLAVORS)
    assert plan.placement == (Effect("big", ("h2",), (), 2, 3), Effect("small", (), ("h2",), 2, 1))
    assert not plan.guards


def test_the_model_is_asked_only_about_what_changes(tmp_path, monkeypatch):
    from flavorctl.nova.scheduler.engine import Scheduler

    asked, reach = set(), Scheduler.reach
    monkeypatch.setattr(Scheduler, "reach", lambda self, flavor: asked.add(flavor.name) or reach(self, flavor))
    cloud = cloud_of(tmp_path, LAB_CLOUD, classes(), FLAVORS)
    assert not plan_of(tmp_path, cloud, LAB_CLOUD, classes(), FLAVORS).placement
    assert not asked
    plan_of(tmp_path, cloud, LAB_CLOUD, classes(), FLAVORS.replace("vcpus: 8", "vcpus: 9"))
    assert asked == {"big"}


def test_a_flavor_outside_the_catalog_is_judged_too(tmp_path):
    cloud = with_outsider(cloud_of(tmp_path, LAB_CLOUD, classes(), FLAVORS))
    plan = plan_of(tmp_path, cloud, LAB_CLOUD, classes(more="exclusive: true"), FLAVORS)
    assert plan.placement == (Effect("other", (), ("h3", "h4"), 4, 2),)


def test_a_changed_grant_moves_a_flavor(tmp_path):
    hosts, flavor = classes(more="projects: [ml]"), "flavors: {any: {vcpus: 1, ram: 512, projects: [%s]}}"
    plan = plan_of(tmp_path, cloud_of(tmp_path, LAB_CLOUD, hosts, flavor % "web"), LAB_CLOUD, hosts, flavor % "ml")
    assert plan.placement == (Effect("any", ("h3", "h4"), (), 2, 4, opened=("h1", "h2"), opened_to=("ml",)),)


@pytest.mark.parametrize("settings", [LAB_CLOUD, ""])
def test_losing_the_last_host_is_guarded(tmp_path, settings):
    cloud = cloud_of(tmp_path, settings, classes(), FLAVORS)
    plan = plan_of(tmp_path, cloud, settings, classes(gpu=""), FLAVORS)
    assert guards(plan) == [("--allow-no-host", "flavor big would be left with no host")]


def test_a_flavor_whose_hosts_leave_the_default_zone_is_told_the_zone(tmp_path):
    before = """
        cloud: {scheduler: {default_schedule_zone: town}}
        node_classes:
          plain: {hosts: [h1], availability_zone: town}
          roomy: {hosts: [h2], availability_zone: town, pinning: traits}
        flavors: {big: {node_class: roomy, vcpus: 1, ram: 512, disk: 1}}
    """
    plan = plan_of(tmp_path, cloud_of(tmp_path, before), before.replace("town, pinning", "annex, pinning"))
    message = "flavor big would be left with no host unless the boot names a zone (annex), as default_schedule_zone"
    assert guards(plan) == [("--allow-no-host", f"{message} is town")]


def test_a_retired_or_pruned_flavor_needs_no_host(tmp_path):
    cloud = cloud_of(tmp_path, LAB_CLOUD, classes(), FLAVORS)
    for flavors in (FLAVORS.replace("vcpus: 8", "retired: true, vcpus: 8"), FLAVORS.split("      big")[0]):
        plan = plan_of(tmp_path, cloud, LAB_CLOUD, classes(gpu=""), flavors, prune=True)
        assert plan.placement == (Effect("big", (), ("h3", "h4"), 2, None),)
        assert {guard.flag for guard in plan.guards} <= {"--allow-replace"}


def test_an_undeclared_filter_that_the_specs_rely_on_does_not_hide_the_loss(tmp_path):
    cloud = cloud_of(tmp_path, BY_AGGREGATE, classes(), FLAVORS)
    plan = plan_of(tmp_path, cloud, BY_AGGREGATE, classes(gpu=""), FLAVORS)
    assert plan.placement == (Effect("big", (), (), 4, 4, ("h3", "h4")),)
    [(flag, message)] = guards(plan)
    assert flag == "--allow-no-host"
    assert "if the scheduler runs with AggregateInstanceExtraSpecsFilter" in message


def test_a_filter_that_nothing_relies_on_invents_no_loss(tmp_path):
    flavor = "flavors: {any: {vcpus: 1, ram: 512, extra_specs: {%s}}}"
    plan = plan_of(tmp_path, cloud_of(tmp_path, flavor % ""), flavor % "note: hello")
    assert plan.placement == (Effect("any", (), (), 4, 4, ("h1", "h2", "h3", "h4")),)
    assert not plan.guards


def test_a_filter_of_the_site_does_not_hide_the_loss(tmp_path):
    settings = "cloud: {scheduler: {enabled_filters: [ComputeFilter, OurFilter]}}"
    plan = plan_of(tmp_path, cloud_of(tmp_path, settings, classes(), FLAVORS), settings, classes(gpu=""), FLAVORS)
    assert plan.placement == (Effect("big", (), ("h3", "h4"), 2, 0),)
    assert [guard.flag for guard in plan.guards] == ["--allow-no-host"]


def test_a_host_new_to_its_class_has_that_hardware_at_both_ends(tmp_path):
    settings = "cloud: {scheduler: {enabled_filters: [NUMATopologyFilter]}}"
    cloud = with_outsider(cloud_of(tmp_path, settings), **{"hw:numa_nodes": "2"})
    hardware = "hardware: {vcpus: 32, ram: 64GiB, numa_cells: 1}"
    assert not plan_of(tmp_path, cloud, settings, classes(more=hardware)).placement


def test_newly_reaching_an_exclusive_class_is_guarded(tmp_path):
    hosts = classes(more="exclusive: true")
    cloud = with_outsider(cloud_of(tmp_path, LAB_CLOUD, hosts, FLAVORS))
    plan = plan_of(tmp_path, cloud, LAB_CLOUD, classes(more="exclusive: true, pinning: aggregate"), FLAVORS)
    assert guards(plan) == [("--allow-exclusive", "flavor other would newly reach the exclusive class gpu")]
    assert not plan_of(tmp_path, cloud, LAB_CLOUD, hosts, FLAVORS.replace("general", "gpu")).guards


def test_a_new_flavor_for_admins_gains_the_hosts_that_are_reserved_for_a_project(tmp_path):
    parts = (LAB_CLOUD, classes(more="projects: [ml]"))
    flavor = "flavors: {service: {node_class: gpu, vcpus: 1, ram: 512, public: false}}"
    plan = plan_of(tmp_path, cloud_of(tmp_path, *parts), *parts, flavor)
    assert [effect.gained for effect in plan.placement] == [("h3", "h4")] and not plan.guards

    [note] = plan_of(tmp_path, cloud_of(tmp_path, *parts, flavor), *parts).notes
    assert "reached by service (for admins only)" in note
