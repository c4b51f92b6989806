from dataclasses import replace
from xml.etree import ElementTree

import pytest

from flavorctl.catalog.desired import desired_cloud
from flavorctl.cloud.boot_inputs import Image
from flavorctl.errors import FaultCode, InputError
from flavorctl.explain.promises import Promises
from flavorctl.model import Flavor, Server
from flavorctl.report.junit import junit_xml
from flavorctl.report.page import Page
from flavorctl.report.verify import verify_json, write_dry_run, write_preview, write_results
from flavorctl.verify.checks import chosen_flavors, plan_checks
from flavorctl.verify.coverage import caveats, isolation_checks
from flavorctl.verify.explanation import with_explanation
from flavorctl.verify.values import BootSettings, Check, VerifyOutcome
from tests.driver import LAB_CLOUD, catalog_of

CLASSES = """
    node_classes:
      general: {hosts: [gen-1, gen-2], hardware: {vcpus: 8, ram: 16GiB, disk: 100}}
      gpu:
        hosts: [gpu-1, gpu-2]
        exclusive: true
        hardware: {vcpus: 8, ram: 16GiB, disk: 100, devices: [{resources: {VGPU: 1}}]}
      vdi: {hosts: [vdi-1], hardware: {vcpus: 8, ram: 16GiB, disk: 100, devices: [{resources: {VGPU: 1}}]}}
    flavors:
      small: {node_class: general, vcpus: 1, ram: 1GiB, disk: 1}
      any: {vcpus: 1, ram: 1GiB, disk: 0}
      g1: {node_class: gpu, vcpus: 4, ram: 1GiB, disk: 1, projects: [ml], extra_specs: {"resources:VGPU": 1}}
"""
ADMIN = BootSettings(Image("id", "tiny"), "admin")


@pytest.fixture
def catalog(tmp_path):
    return catalog_of(tmp_path, LAB_CLOUD, CLASSES)


def planned(catalog, flavor, change=lambda node: node, settings=ADMIN, quota=None):
    cloud = desired_cloud(catalog)
    promises = Promises(catalog, replace(cloud, nodes=tuple(map(change, cloud.nodes))))
    return plan_checks(promises, [flavor], settings, quota or {})


def hosts_aimed_at(checks):
    return {check.target: check.aimed_at or check.status for check in checks if check.kind == "refused"}


def test_each_forbidden_class_gets_one_boot(catalog):
    assert hosts_aimed_at(planned(catalog, "small")) == {"class gpu": "gpu-1", "class vdi": "vdi-1"}
    assert hosts_aimed_at(planned(catalog, "any")) == {"class gpu": "gpu-1"}


def test_a_host_that_is_down_or_disabled_is_not_aimed_at(catalog):
    checks = planned(
        catalog, "small", lambda node: replace(node, up=node.host != "gpu-1", enabled=node.host != "vdi-1")
    )
    assert hosts_aimed_at(checks) == {"class gpu": "gpu-2", "class vdi": "skipped"}


def shown(write, checks, **fields):
    page = Page()
    write(page, VerifyOutcome(tuple(checks), **fields), False)
    return " ".join(page.text().split())


def test_before_the_question_a_run_that_will_fail_gets_a_warning_and_no_error(catalog):
    checks = planned(catalog, "small", lambda node: replace(node, enabled=node.host != "vdi-1"))
    preview = shown(write_preview, checks)
    assert "warning: 1 check cannot be made" in preview and "will fail" in preview and "error" not in preview
    assert "will fail" not in shown(write_preview, checks, allow_skipped=True)
    assert "is up and enabled" in shown(write_dry_run, checks)
    missing = Check("new", "lands", "class general").ended("failed", "the cloud has no such flavor")
    assert "the cloud does not have new as" in shown(write_preview, [*planned(catalog, "small"), missing])
    assert "warning" not in shown(write_preview, planned(catalog, "small"))


def test_a_note_is_given_with_the_results_and_not_before_the_question_too(catalog):
    checks = [check.ended("passed", "") for check in planned(catalog, "small")]
    texts = [shown(write, checks, notes=("mind this",)) for write in (write_preview, write_results)]
    assert [text.count("mind this") for text in texts] == [0, 1]


def test_a_flavor_that_passed_some_checks_is_called_partly_checked_but_keeps_its_status(catalog):
    checks = planned(catalog, "small", lambda node: replace(node, enabled=node.host != "vdi-1"))
    checks = [replace(check, status="passed", host="gen-1") if check.attempt else check for check in checks]
    checks.append(Check("old", "lands", "class general").ended("skipped", "it is retired"))
    results = shown(write_results, checks)
    assert "small partly checked gen-1 1 passed, 1 prevented old skipped" in results
    assert "Flavors: 1 partly checked, 1 skipped. Refusal checks: 1 passed, 1 prevented." in results
    assert [result["status"] for result in verify_json(VerifyOutcome(tuple(checks)))["results"]] == ["skipped"] * 2


def test_the_host_that_has_dropped_out_of_its_isolation_is_the_one_aimed_at(catalog):
    def without_placement_aggregates(node):
        return replace(node, root=replace(node.root, aggregates=frozenset())) if node.host == "gpu-2" else node

    cloud = desired_cloud(catalog)
    others = {"large": Flavor("large", 2, 2048, 1), "by-hand": Flavor("by-hand", 1, 512, 1)}
    others["off"] = Flavor("off", 1, 256, 1, extra_specs={"trait:CUSTOM_NODE_CLASS_GPU": "forbidden"})
    cloud = replace(cloud, nodes=tuple(map(without_placement_aggregates, cloud.nodes)), flavors=cloud.flavors | others)
    promises = Promises(catalog, cloud)
    checks = plan_checks(promises, list(catalog.flavors), ADMIN, {})
    _, refusal = more = isolation_checks(promises, checks, ADMIN, {})
    assert (refusal.flavor, refusal.aimed_at) == ("by-hand", "gpu-2")
    assert not any("isolated" in note for note in caveats(promises, checks + more, ADMIN))


def test_an_old_name_is_never_booted_and_asking_for_it_names_the_new_one(tmp_path):
    catalog = catalog_of(tmp_path, LAB_CLOUD, CLASSES.replace("small: {", "small: {renamed_from: old, "))
    with pytest.raises(InputError) as refusal:
        chosen_flavors(catalog, ["old"])
    assert refusal.value.fix == "did you mean small?"
    cloud = desired_cloud(catalog)
    others = {"old": Flavor("old", 1, 256, 1, public=False), "by-hand": Flavor("by-hand", 1, 512, 1)}
    promises = Promises(catalog, replace(cloud, flavors=cloud.flavors | others))
    checks = plan_checks(promises, chosen_flavors(catalog, []), ADMIN, {})
    booted = {check.flavor for check in checks + isolation_checks(promises, checks, ADMIN, {})}
    assert booted == {*catalog.flavors, "by-hand"}


def test_devices_in_use_are_no_room_but_a_lack_of_them_is_a_refusal(catalog):
    def busy(node):
        used = (
            replace(c, inventories={n: replace(i, used=1) for n, i in c.inventories.items()}) for c in node.children
        )
        return replace(node, children=tuple(used))

    checks = planned(catalog, "g1", busy)
    assert checks[0].status == "skipped" and checks[0].reason.startswith("no room")
    assert hosts_aimed_at(checks) == {"class general": "gen-1", "class vdi": "skipped"}


@pytest.mark.parametrize(
    ("flavor", "given", "reason"),
    [
        ("g1", {"quota": {"cores": 3}}, "over the cores quota of project admin: it needs 4, with 3 left"),
        ("g1", {"settings": replace(ADMIN, as_project=True)}, "project admin has no access"),
        ("any", {"settings": replace(ADMIN, as_project=True)}, "only from a volume"),
        ("small", {"settings": replace(ADMIN, image=Image("id", "big", min_disk=9))}, "min_disk needs 9"),
    ],
)
def test_a_flavor_that_cannot_be_booted_is_skipped_and_the_run_says_so(catalog, flavor, given, reason):
    (check,) = planned(catalog, flavor, **given)
    assert check.status == "skipped" and reason in check.reason
    assert VerifyOutcome((check,)).succeeded == ("quota" not in given)
    report = verify_json(VerifyOutcome((check,), allow_skipped=True))
    assert report["succeeded"] and [result["status"] for result in report["results"]] == ["skipped"]
    (note,) = report["notes"]
    assert note.startswith("this run proves nothing") and "exit status is 0" in note


@pytest.mark.parametrize("state", [{"enabled": False}, {"up": False}])
def test_hosts_that_are_out_of_service_prevent_a_check_of_either_kind(catalog, state):
    checks = planned(catalog, "small", lambda node: node if node.host[:3] == "gpu" else replace(node, **state))
    assert {check.target: check.prevented for check in checks} == {
        "class general": True,
        "class gpu": False,
        "class vdi": True,
    }
    assert not VerifyOutcome(tuple(checks)).succeeded and VerifyOutcome(tuple(checks), allow_skipped=True).succeeded


def test_quota_prevents_a_check_and_the_options_only_rule_one_out(catalog):
    assert planned(catalog, "g1", quota={"cores": 3})[0].prevented
    assert not planned(catalog, "g1", settings=replace(ADMIN, as_project=True))[0].prevented


def test_a_class_that_could_never_hold_the_flavor_prevents_nothing(tmp_path):
    classes = """
        node_classes:
          large: {hosts: [large-1], hardware: {vcpus: 8, ram: 64GiB, disk: 100}}
          small: {hosts: [small-1], hardware: {vcpus: 8, ram: 8GiB, disk: 100}}
          metal: {hosts: [ironic], resource_class: gold, hardware: {nodes: 1}}
        flavors: {r1: {node_class: large, vcpus: 1, ram: 32GiB, disk: 1}}
    """
    catalog = catalog_of(tmp_path, LAB_CLOUD, classes)
    own, *refusals = planned(catalog, "r1", lambda node: replace(node, enabled=node.host == "large-1"))
    assert [(check.status, check.prevented) for check in refusals] == [("skipped", False)] * 2
    outcome = VerifyOutcome((own.ended("passed", "landed"), *refusals))
    assert outcome.succeeded and outcome.results[0].status == "passed"


def test_a_refusal_is_tried_where_no_other_server_holds_numa_cells(tmp_path):
    classes = """
        node_classes:
          a: {hosts: [a-1], pinning: aggregate, hardware: &shape {vcpus: 8, ram: 16GiB, disk: 100, numa_cells: 2}}
          b: {hosts: [b-1, b-2], pinning: aggregate, hardware: *shape}
          c: {hosts: [c-1], hardware: *shape}
        flavors:
          by-filter: {node_class: a, vcpus: 2, ram: 1GiB, disk: 1, extra_specs: {"hw:numa_nodes": 1}}
          by-trait: {node_class: c, vcpus: 2, ram: 1GiB, disk: 1, extra_specs: {"hw:numa_nodes": 1}}
    """
    catalog = catalog_of(tmp_path, LAB_CLOUD, classes)
    cloud = desired_cloud(catalog)
    servers = tuple(Server(host, host, "web", cloud.flavors["by-trait"], host, host) for host in ("a-1", "b-1", "c-1"))
    checks = plan_checks(Promises(catalog, replace(cloud, servers=servers)), ["by-filter", "by-trait"], ADMIN, {})
    assert [(check.aimed_at, check.attempt.contended) for check in checks] == [
        *((None, True), ("b-2", False), ("c-1", True)),
        *((None, True), ("a-1", False), ("b-2", False)),
    ]


def test_the_run_says_when_no_boot_shows_that_isolation_is_on(catalog):
    promises = Promises(catalog, desired_cloud(catalog))
    [note] = caveats(promises, plan_checks(promises, ["small"], ADMIN, {}), ADMIN)
    assert "enable_isolated_aggregate_filtering" in note and "keep them off gpu" in note


def test_a_confined_project_must_be_refused_everywhere_else(tmp_path):
    cloud = LAB_CLOUD + "    limit_tenants_to_placement_aggregate: true\n"
    catalog = catalog_of(tmp_path, cloud, CLASSES.replace("exclusive: true", "projects: [ml]"))
    checks = planned(catalog, "small", settings=replace(ADMIN, project="ml", as_project=True))
    assert "confined" in checks[0].reason and hosts_aimed_at(checks)["class general"] == "gen-1"


def test_the_run_says_what_an_admins_boot_does_not_prove(catalog):
    promises = Promises(catalog, desired_cloud(catalog))
    access, disk, *_ = caveats(promises, plan_checks(promises, list(catalog.flavors), ADMIN, {}), ADMIN)
    assert "g1" in access and "--project" in access and "any" in disk


def test_a_build_that_fails_on_a_forbidden_host_shows_that_the_scheduler_let_it_in(catalog):
    promises, (_, refusal) = Promises(catalog, desired_cloud(catalog)), planned(catalog, "any")
    built = with_explanation(promises, replace(refusal, status="failed", fault_code=FaultCode.BUILD_FAILED))
    assert "enable_isolated_aggregate_filtering should have refused it" in built.explanation[0]
    assert "counts as a refusal" in with_explanation(promises, refusal.ended("failed", "ValueError")).explanation[0]


def test_flavors_are_chosen_by_name_or_glob(catalog):
    assert chosen_flavors(catalog, ["g*", "small", "g1"]) == ["small", "g1"]
    with pytest.raises(InputError) as raised:
        chosen_flavors(catalog, ["smal"])
    assert raised.value.fix == "did you mean small?"


def test_junit_is_well_formed_whatever_the_names_hold():
    name = '<a & "b">]]> é \x00\x1b\ud800\uffff'
    checks = (
        Check(name, "lands", name, "failed", name, name, explanation=(name,)),
        Check(name, "refused", name, "skipped", name),
        Check("other", "lands", "class a", "passed", name),
    )
    root = ElementTree.fromstring(junit_xml(VerifyOutcome(checks, interrupted=True)).encode())
    assert [root.get(total) for total in ("tests", "failures", "skipped", "errors")] == ["4", "1", "1", "1"]
    assert root[0].get("name").startswith('<a & "b">]]> é \\x00')


def test_a_boot_names_a_zone_only_where_the_default_zone_would_decide_it(tmp_path):
    zoned = CLASSES.replace("gen-2],", "gen-2], availability_zone: town,")
    zoned = zoned.replace("exclusive: true", "availability_zone: annex")
    catalog = catalog_of(tmp_path, "cloud: {scheduler: {default_schedule_zone: town}}", zoned)
    assert [(check.aimed_at, check.zone) for check in planned(catalog, "small")] == [
        (None, None),
        ("gpu-1", "annex"),
        ("vdi-1", "nova"),
    ]
    checks = planned(catalog, "g1")
    assert [check.zone for check in checks] == ["annex", None, "nova"]
    notes = caveats(Promises(catalog, desired_cloud(catalog)), checks, ADMIN)
    assert any("has no host for g1, so the boot names the zone annex" in note for note in notes)
    assert planned(catalog, "g1", lambda node: replace(node, up=not node.host.startswith("gpu")))[0].prevented


@pytest.mark.parametrize(
    ("specs", "code", "fix"),
    [
        ('"pci_passthrough:alias": "card:1"', FaultCode.NO_VALID_HOST, "the alias card in nova.conf"),
        ('"hw:viommu_model": intel', FaultCode.BUILD_FAILED, "set hw_machine_type=q35 on the image"),
    ],
)
def test_a_failure_that_the_scheduler_model_does_not_expect_gets_its_likely_cause(tmp_path, specs, code, fix):
    odd = f"  odd: {{node_class: general, vcpus: 1, ram: 1GiB, disk: 1, extra_specs: {{{specs}}}}}"
    catalog = catalog_of(tmp_path, "cloud: {scheduler: {}}", f"{CLASSES}    {odd}\n")
    failed = replace(planned(catalog, "odd")[0], status="failed", fault_code=code)
    assert fix in with_explanation(Promises(catalog, desired_cloud(catalog)), failed).fix
