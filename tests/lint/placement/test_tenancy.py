import pytest

from tests.builders.lint_cases import (
    FILTER,
    TENANTS,
    classes,
    flavors,
    found,
    kinds,
    no_errors,
    only,
    scheduler,
    underlined,
)

RESERVED = classes(gpu="projects: [ml]")
BOTH = flavors(m="node_class: general", g="node_class: gpu")
CONFINING = scheduler(TENANTS, limit_tenants_to_placement_aggregate=True)


def test_a_grant_that_cannot_be_used_is_an_error_on_that_grant(tmp_path):
    granted = flavors(m="node_class: general", g="node_class: gpu, access_lists: [ml], projects: [web]")
    parts = (RESERVED, "access_lists: {ml: [ml]}", granted)
    error = only(found(tmp_path, scheduler(TENANTS), *parts), "error", "project-no-host")
    assert ("granted to web," in error.message, underlined(error)) == (True, "projects")
    assert ("warning", "project-no-host") in kinds(found(tmp_path, *parts))


@pytest.mark.parametrize(
    ("promise", "needed"),
    [("projects: [ml]", TENANTS), ("access_lists: [ml]", TENANTS), ("pinning: aggregate", FILTER)],
)
def test_a_promise_that_rests_on_an_undeclared_filter_is_an_error_that_shows_the_lines(tmp_path, promise, needed):
    parts = (classes(gpu=promise), "access_lists: {ml: [ml]}", BOTH)
    error = only(found(tmp_path, *parts), "error", "filter-unknown")
    assert "--nova-conf" in error.suggestion and needed in error.suggestion
    no_errors(found(tmp_path, error.suggestion.split("`")[1], *parts))


def test_raw_keys_and_aggregate_pinning_that_a_trait_backs_promise_nothing_undeclared(tmp_path):
    raw = classes(general="pinning: both", gpu="metadata: {filter_tenant_id: ml}")
    assert ("warning", "filter-unknown") in kinds(no_errors(found(tmp_path, raw, BOTH)))


def test_a_flavor_that_none_of_its_projects_can_boot_has_no_host(tmp_path):
    granted = flavors(m="node_class: general", g="node_class: gpu, projects: [web, shop]")
    error = only(found(tmp_path, scheduler(TENANTS), RESERVED, granted), "error", "no-host")
    assert "add the project to those that may use gpu" in error.suggestion


def test_a_public_flavor_may_be_for_the_reserving_projects_alone(tmp_path):
    assert found(tmp_path, scheduler(TENANTS), RESERVED, BOTH) == []


def test_the_prefilter_shuts_a_listed_project_out_of_other_hosts(tmp_path):
    warning = only(no_errors(found(tmp_path, CONFINING, RESERVED, BOTH)), "warning", "project-confined")
    assert "shuts ml out of gen-[01-02]" in warning.message
    granted = flavors(m="node_class: general, projects: [ml, web]", g="node_class: gpu")
    assert "granted to ml," in only(found(tmp_path, CONFINING, RESERVED, granted), "error", "project-no-host").message


def test_filter_tenant_id_does_not_keep_a_project_in(tmp_path):
    def own(ids):
        return classes(), f"aggregates: {{own: {{hosts: [gpu-01], metadata: {{filter_tenant_id: '{ids}'}}}}}}", BOTH

    note = only(found(tmp_path, scheduler(TENANTS), *own("p1")), "note", "project-not-confined")
    assert ("p1 can still land on gen-[01-02]" in note.message, underlined(note)) == (True, "filter_tenant_id")
    assert found(tmp_path, CONFINING, *own("p1")) == []
    assert "as one id" in only(found(tmp_path, CONFINING, *own("p1,p2")), "warning", "project-not-confined").message


def test_a_second_reserved_aggregate_lets_its_projects_in(tmp_path):
    other = "aggregates: {tests: {hosts: [gpu-01], metadata: {filter_tenant_id: qa}}}"
    error = only(found(tmp_path, scheduler(TENANTS), RESERVED, other, BOTH), "error", "pin-widened")
    assert "qa can land on gpu-01 too" in error.message


def test_a_classless_flavor_may_serve_its_projects_on_unlisted_hosts(tmp_path):
    only_pinned = "node_classes: {gpu: {hosts: [gpu-01], projects: [ml]}}"
    granted = flavors(g="node_class: gpu", a="projects: [web]", b="projects: [ml, web]")
    rules = {one.rule for one in no_errors(found(tmp_path, scheduler(TENANTS), only_pinned, granted))}
    assert {"no-host", "project-no-host"} <= rules


def test_more_projects_than_one_value_holds_are_an_error_before_2024_2(tmp_path):
    def pinning(number, release):
        projects = ", ".join(f"p{index}" for index in range(number))
        return found(
            tmp_path,
            scheduler(TENANTS).replace("{", f"{{release: {release}, ", 1),
            classes(gpu=f"projects: [{projects}]"),
            BOTH,
        )

    assert underlined(only(pinning(8, "2024.1"), "error", "value-syntax")) == "projects"
    no_errors(pinning(7, "2024.1"))
    no_errors(pinning(8, "2024.2"))
