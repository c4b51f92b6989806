from dataclasses import replace

from flavorctl.model import Flavor
from tests.builders.lint_cases import (
    AGG,
    FILTER,
    classes,
    cloud_of,
    flavors,
    found,
    kinds,
    no_errors,
    only,
    scheduler,
    spec,
    underlined,
)

BOTH = {"m": "node_class: general", "g": "node_class: gpu"}
ISOLATING = scheduler(enable_isolated_aggregate_filtering=True)
BY_AGGREGATE = classes("pinning: aggregate", "pinning: aggregate, exclusive: true")


def test_a_classless_flavor_reaches_hosts_that_others_target(tmp_path):
    aggregates = "aggregates: {gpus: {hosts: [gpu-01], metadata: {gpu: true}}}"
    findings = found(tmp_path, scheduler(FILTER), aggregates, flavors(g=spec(AGG + "gpu", "true"), plain=""))
    warning = only(no_errors(findings), "warning", "unpinned-flavor")
    assert (warning.subject, "gpu-01" in warning.message) == (("flavor", "plain"), True)


def test_an_exclusive_class_keeps_a_classless_flavor_off(tmp_path):
    assert found(tmp_path, classes(gpu="exclusive: true"), flavors(plain="", **BOTH)) == []


def test_a_classless_flavor_that_reaches_an_exclusive_class_is_an_error(tmp_path):
    # The filter passes a host if any one of its values matches.
    rack = "aggregates: {rack: {hosts: [gpu-01], metadata: {node_class: spare}}}"
    findings = found(tmp_path, scheduler(FILTER), BY_AGGREGATE, rack, flavors(plain="", **BOTH))
    assert only(findings, "error", "exclusive-reached").subject == ("flavor", "plain")


def test_a_flavor_that_names_an_exclusive_trait_is_blamed_on_that_key(tmp_path):
    key = "trait:CUSTOM_NODE_CLASS_GPU"
    findings = found(tmp_path, ISOLATING, classes(gpu="exclusive: true"), flavors(x=spec(key, "required"), **BOTH))
    assert underlined(only(findings, "error", "exclusive-reached")) == key


def test_a_host_in_two_classes_is_one_error_for_all_flavors(tmp_path):
    overlapping = BY_AGGREGATE.replace("gen-02", "gpu-01")
    many = flavors(a="node_class: general", b="node_class: general, ram: 4096", **BOTH)
    error = only(found(tmp_path, scheduler(FILTER), overlapping, many), "error", "exclusive-reached")
    assert "a, b, m" in error.message
    assert error.suggestion == "take those hosts out of either general or gpu"


def test_another_aggregate_with_the_metadata_of_a_class_is_named(tmp_path):
    twin = "aggregates: {old: {hosts: [gpu-01], metadata: {node_class: general}}}"
    parts = (scheduler(FILTER), classes("pinning: aggregate"), twin)
    error = only(found(tmp_path, *parts, flavors(a="node_class: general", **BOTH)), "error", "outside-class")
    assert (error.subject, "off the aggregate old" in error.suggestion) == (("aggregate", "general"), True)
    excused = flavors(a="node_class: general, ignore: [outside-class]", **BOTH)
    assert only(found(tmp_path, *parts, excused), "error", "outside-class").subject == ("flavor", "m")


def test_a_flavor_that_overrides_a_key_of_its_class_is_blamed_on_that_key(tmp_path):
    key = "trait:CUSTOM_NODE_CLASS_GENERAL"
    findings = found(tmp_path, classes(), flavors(x="node_class: general, " + spec(key, "forbidden"), **BOTH))
    assert underlined(only(findings, "error", "outside-class")) == key


def test_a_flavor_outside_the_catalog_is_named_and_under_isolation_only_an_image_lets_it_in(tmp_path):
    parts = (classes(gpu="exclusive: true"), flavors(**BOTH))
    others = {"legacy": Flavor("legacy", 1, 512), "admins": Flavor("admins", 1, 512, public=False)}
    cloud = replace(cloud_of(tmp_path, classes()), flavors=others)
    warning = only(found(tmp_path, scheduler(), *parts, cloud=cloud), "warning", "exclusive-reached-by-unmanaged")
    assert "but admins, legacy, which" in warning.message
    warning = only(found(tmp_path, ISOLATING, *parts, cloud=cloud), "warning", "exclusive-reached-by-image")
    assert "takes legacy onto" in warning.message


def test_every_flavor_that_an_image_takes_in_under_forbid_false_is_named(tmp_path):
    plain = {f"plain{number}": "" for number in range(7)}
    assert found(tmp_path, ISOLATING, classes(gpu="exclusive: true"), flavors(**BOTH, **plain)) == []
    findings = found(tmp_path, ISOLATING, classes(gpu="exclusive: true, forbid: false"), flavors(**BOTH, **plain))
    assert f"takes {', '.join(plain)} onto" in only(findings, "warning", "exclusive-reached-by-image").message


def test_a_class_that_no_flavor_reaches_is_a_warning(tmp_path):
    warning = only(found(tmp_path, classes(), flavors(m="node_class: general")), "warning", "unused-class")
    assert warning.subject == ("aggregate", "gpu")
    assert found(tmp_path, classes(), flavors(m="node_class: [general, gpu]")) == []


def test_a_class_whose_flavor_has_no_host_is_not_also_unused(tmp_path):
    too_big = flavors(m="node_class: general", g="node_class: gpu, ram: 1TiB")
    assert kinds(found(tmp_path, classes(), too_big)) == [("error", "no-host")]


def test_an_aggregate_that_lists_no_hosts_is_open_to_classless_flavors_too(tmp_path):
    parts = (scheduler(FILTER), "aggregates: {gpus: {metadata: {gpu: true}}}")
    findings = found(tmp_path, *parts, flavors(g=spec(AGG + "gpu", "true"), plain=""))
    assert only(findings, "warning", "unpinned-flavor").subject == ("flavor", "plain")


def test_many_classless_flavors_are_one_warning(tmp_path):
    many = flavors(g="node_class: gpu", **{f"plain{n}": "" for n in range(9)})
    assert only(found(tmp_path, classes(), many), "warning", "unpinned-flavor").subject == ("aggregate", "gpu")


def test_a_private_flavor_without_grants_is_judged_for_the_projects_that_a_class_is_reserved_for(tmp_path):
    parts = (scheduler("AggregateMultiTenancyIsolation"), classes(gpu="projects: [admin]"))
    assert found(tmp_path, *parts, flavors(m="node_class: general", g="node_class: gpu, public: false")) == []
    reserved = classes(gpu="projects: [admin], exclusive: true, forbid: false")
    findings = found(tmp_path, parts[0], reserved, flavors(**BOTH, amphora="public: false"))
    assert only(findings, "error", "exclusive-reached").subject == ("flavor", "amphora")


def test_a_filter_of_the_site_softens_no_error(tmp_path):
    parts = (classes(gpu="exclusive: true, forbid: false"), flavors(**BOTH, plain=""))
    only(found(tmp_path, scheduler("RackFilter"), *parts), "error", "exclusive-reached")
    outside = "aggregates: {more: {hosts: [gpu-01], traits: [CUSTOM_NODE_CLASS_GENERAL]}}"
    only(found(tmp_path, scheduler("RackFilter"), classes(), outside, flavors(**BOTH)), "error", "outside-class")
