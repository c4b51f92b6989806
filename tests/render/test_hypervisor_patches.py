import json
import shlex

import jsonschema
import pytest
import yaml

from flavorctl.cloud.snapshot import dump_snapshot
from flavorctl.model import Aggregate, Cloud, Node, Project, Provider
from tests.builders.other_tools import import_file, save
from tests.driver import LAB_CLOUD, REPOSITORY, flavorctl, write_catalog

SAMPLE = REPOSITORY / "examples/hypervisors.yaml"
UPSTREAM = REPOSITORY.parent / "shared/hypervisor-crd/kvm.cloud.sap_hypervisors.yaml"
PROJECT = "0d00000000004000800000000000ab01"
CATALOG = f"""
    node_classes:
      general: {{hosts: ["no"], manage_hosts: false, hardware: {{traits: [CUSTOM_FAST, HW_CPU_X86_AVX2]}}}}
      gpu: {{hosts: [gpu-1], manage_hosts: false, projects: [{{id: {PROJECT}}}]}}
      metal: {{hosts: [ironic-1], resource_class: gold}}
    aggregates:
      az1: {{hosts: ["no", gpu-1], manage_hosts: false, availability_zone: az1}}
      it's $(new): {{hosts: [gpu-1], manage_hosts: false, traits: [CUSTOM_NEW]}}
"""


def render(path, *options, status=0):
    return flavorctl("render", path, "--format", "hypervisor-patches", *options, status=status)


def objects(tmp_path, *names):
    """A file of Hypervisor objects that are in the zone az1, and have nothing in their lists."""
    labels = {"topology.kubernetes.io/zone": "az1"}
    items = [{"kind": "Hypervisor", "metadata": {"name": name, "labels": labels}, "spec": {}} for name in names]
    (tmp_path / "objects.json").write_text(json.dumps({"kind": "List", "items": items}))
    return "--hypervisors", tmp_path / "objects.json"


def render_catalog(tmp_path):
    return render(write_catalog(tmp_path, LAB_CLOUD, CATALOG), *objects(tmp_path, "no", "gpu-1"))


def specs(run):
    return {each["metadata"]["name"]: each["spec"] for each in yaml.safe_load_all(run.out)}


def said(run):
    return " ".join(run.err.split())


def test_each_hypervisor_gets_its_three_lists_and_nothing_else(tmp_path):
    run = render_catalog(tmp_path)
    assert {(each["apiVersion"], each["kind"]) for each in yaml.safe_load_all(run.out)} == {
        ("kvm.cloud.sap/v1", "Hypervisor")
    }
    assert specs(run) == {
        "gpu-1": {
            "aggregates": ["az1", "gpu", "it's $(new)"],
            "customTraits": ["CUSTOM_NEW", "CUSTOM_NODE_CLASS_GPU"],
            "allowedProjects": [PROJECT],
        },
        "no": {
            "aggregates": ["az1", "general"],
            "customTraits": ["CUSTOM_NODE_CLASS_GENERAL"],
            "allowedProjects": [],
        },
    }


def test_a_class_whose_grants_have_ended_admits_no_project_and_an_absent_host_needs_no_object(tmp_path):
    gpu = "hosts: [gpu-1, gpu-2], absent: [gpu-2], manage_hosts: false, projects: [{name: web, until: 2020-01-01}]"
    path = write_catalog(tmp_path, LAB_CLOUD, f"node_classes: {{gpu: {{{gpu}}}}}")
    run = render(path, *objects(tmp_path, "gpu-1"))
    assert {host: spec["allowedProjects"] for host, spec in specs(run).items()} == {"gpu-1": ["0" * 32]}


def test_no_patch_is_written_without_the_objects(tmp_path):
    path = write_catalog(tmp_path, "node_classes: {general: {hosts: [gen-01], manage_hosts: false}}")
    for options in ((), ("--snapshot", REPOSITORY / "examples/snapshot.json")):
        run = render(path, *options, status=1)
        assert "add --hypervisors" in said(run) and not run.out


def test_a_host_that_only_the_operator_can_place_must_have_an_object(tmp_path):
    run = render(write_catalog(tmp_path, LAB_CLOUD, CATALOG), *objects(tmp_path, "no"), status=1)
    assert "no Hypervisor object for gpu-1" in said(run) and not run.out


def test_the_annotations_leave_out_the_zone_which_the_operator_adds(tmp_path):
    lines = render_catalog(tmp_path).out.splitlines()
    assert [shlex.split(line[2:]) for line in lines if line.startswith("# kubectl annotate node gpu-1")] == [
        [
            *("kubectl", "annotate", "node", "gpu-1", "--overwrite"),
            "nova.openstack.cloud.sap/aggregates=gpu,it's $(new)",
            "nova.openstack.cloud.sap/custom-traits=CUSTOM_NEW,CUSTOM_NODE_CLASS_GPU",
        ]
    ]


@pytest.mark.skipif(not UPSTREAM.exists(), reason="needs the upstream CRD beside the checkout")
def test_the_patches_and_the_sample_fit_the_upstream_crd(tmp_path):
    schema = yaml.safe_load(UPSTREAM.read_text())["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    spec = schema["properties"]["spec"]
    spec["additionalProperties"] = schema["additionalProperties"] = False
    # The API server fills in defaults before it validates.
    defaults = {name: field["default"] for name, field in spec["properties"].items() if "default" in field}
    patches = list(yaml.safe_load_all(render_catalog(tmp_path).out))
    assert len(patches) == 2
    for each in (*patches, *yaml.safe_load(SAMPLE.read_text())["items"]):
        jsonschema.validate(each | {"spec": defaults | each["spec"]}, schema)


def test_an_imported_catalog_changes_nothing_but_for_its_new_class(tmp_path):
    import_file(tmp_path, "hypervisor-crd", SAMPLE)
    run = render(tmp_path / "out", "--hypervisors", SAMPLE)
    expected = {
        each["metadata"]["name"]: {key: sorted(each["spec"][key]) for key in specs(run)["gp-a-01"]}
        for each in yaml.safe_load(SAMPLE.read_text())["items"]
    }
    expected["arm-b-01"] |= {"aggregates": ["arm", "az-b", "nvme-local"], "customTraits": ["CUSTOM_NODE_CLASS_ARM"]}
    assert specs(run) == expected
    assert "first, to create arm" in said(run) and "make sure that Nova has nvme-local" in said(run)


def test_a_host_keeps_what_the_catalog_does_not_own_and_loses_what_it_has_left(tmp_path):
    catalog = "node_classes: {general: {hosts: [gpu-a-01, typo], trait: CUSTOM_GENERAL}}"
    run = render(write_catalog(tmp_path, catalog), "--hypervisors", SAMPLE)
    assert specs(run) == {
        "gp-a-01": {"aggregates": ["az-a"], "customTraits": [], "allowedProjects": []},
        "gpu-a-01": {
            "aggregates": ["az-a", "general", "gpu"],
            "customTraits": ["CUSTOM_GENERAL", "CUSTOM_GPU"],
            "allowedProjects": [PROJECT],
        },
    }
    for words in ("no patch for typo", "manage_hosts: false", "gp-a-01: the trait CUSTOM_GENERAL is taken off"):
        assert words in said(run)


def test_a_terminating_host_gets_no_patch(tmp_path):
    saved = save(tmp_path, SAMPLE.read_text().replace("maintenance: manual", "maintenance: termination"))
    run = render(write_catalog(tmp_path, "node_classes: {a: {hosts: [arm-b-01, gp-a-01]}}"), "--hypervisors", saved)
    assert list(specs(run)) == ["gp-a-01"] and "termination" in said(run)


def test_project_names_need_a_snapshot(tmp_path):
    path = write_catalog(tmp_path, LAB_CLOUD, "node_classes: {gpu: {hosts: [h1], manage_hosts: false, projects: [ml]}}")
    hypervisors = objects(tmp_path, "h1")
    refused = render(path, *hypervisors, status=1)
    assert "--snapshot" in refused.err and not refused.out
    nodes = (Node("h1", Provider("h1", traits=frozenset({"CUSTOM_OWN"}))),)
    rack = {"rack": Aggregate("rack", frozenset({"h1"}))}
    lacking = save(tmp_path, dump_snapshot(Cloud(nodes=nodes, projects={"x": Project("x", "web")})))
    assert "there is no project ml" in render(path, *hypervisors, "--snapshot", lacking, status=1).err
    cloud = Cloud(aggregates=rack, nodes=nodes, projects={PROJECT: Project(PROJECT, "ml")})
    assert specs(render(path, *hypervisors, "--snapshot", save(tmp_path, dump_snapshot(cloud))))["h1"] == {
        "aggregates": ["gpu"],
        "customTraits": ["CUSTOM_NODE_CLASS_GPU"],
        "allowedProjects": [PROJECT],
    }


@pytest.mark.parametrize(
    ("aggregates", "cause"),
    [
        ("{'a,b': {hosts: [h1]}}", "split at commas"),
        ("{a: {hosts: [Big_Host]}}", "can be named Big_Host"),
        ("{a: {hosts: []}}", "no host gets a patch"),
    ],
)
def test_patches_that_cannot_work_are_refused(tmp_path, aggregates, cause):
    run = render(write_catalog(tmp_path, f"aggregates: {aggregates}"), *objects(tmp_path, "h1", "Big_Host"), status=1)
    assert cause in said(run) and not run.out


def test_a_trait_that_the_catalog_has_withdrawn_is_taken_off(tmp_path):
    given = Aggregate("gpu", metadata={"flavorctl:trait:CUSTOM_GPU": "given"})
    before_the_apply = save(tmp_path, dump_snapshot(Cloud(aggregates={"gpu": given})))
    path = write_catalog(tmp_path, "aggregates: {gpu: {hosts: [gpu-a-01], manage_hosts: false}}")
    run = render(path, "--hypervisors", SAMPLE, "--snapshot", before_the_apply)
    assert specs(run)["gpu-a-01"]["customTraits"] == [] and "CUSTOM_GPU is taken off" in said(run)


def render_reserved(tmp_path, catalog, *options, status=0, metadata=None):
    """gpu-1 and gpu-2 are in the aggregate gpu, and admit one project."""
    spec = {"aggregates": ["gpu"], "customTraits": ["CUSTOM_NODE_CLASS_GPU"], "allowedProjects": [PROJECT]}
    shown = {"aggregates": [{"name": "gpu", "metadata": metadata or {}}]}
    items = [{"kind": "Hypervisor", "metadata": {"name": f"gpu-{n}"}, "spec": spec, "status": shown} for n in (1, 2)]
    saved = save(tmp_path, {"kind": "List", "items": items})
    return render(write_catalog(tmp_path, LAB_CLOUD, catalog), "--hypervisors", saved, *options, status=status)


@pytest.mark.parametrize(
    ("fields", "metadata"),
    [
        ("exclusive: true", {}),
        (f"projects: [{{id: {PROJECT}}}]", {}),
        ("", {"trait:CUSTOM_NODE_CLASS_GPU": "required"}),
        ("", {"filter_tenant_id": PROJECT}),
    ],
)
def test_a_reserved_host_leaves_its_class_only_for_another_or_with_the_flag(tmp_path, fields, metadata):
    lost = f"node_classes:\n  gpu: {{hosts: [gpu-1], manage_hosts: false, {fields}}}\n"
    refused = render_reserved(tmp_path, lost, status=1, metadata=metadata)
    assert "gpu-2 would leave the class gpu" in said(refused) and not refused.out
    allowed = render_reserved(tmp_path, lost, "--allow-exclusive", metadata=metadata)
    assert specs(allowed)["gpu-2"] == {"aggregates": [], "customTraits": [], "allowedProjects": [PROJECT]}
    moved = render_reserved(tmp_path, lost + "  general: {hosts: [gpu-2], manage_hosts: false}", metadata=metadata)
    assert specs(moved)["gpu-2"]["aggregates"] == ["general"]


def test_a_host_cannot_drop_out_of_a_plain_aggregate_that_reserves_it(tmp_path):
    catalog = f"aggregates: {{gpu: {{hosts: [gpu-1], manage_hosts: false, metadata: {{filter_tenant_id: {PROJECT}}}}}}}"
    refused = render_reserved(tmp_path, catalog, status=1, metadata={"filter_tenant_id": PROJECT})
    assert "gpu-2 would leave the aggregate gpu" in said(refused)


@pytest.mark.parametrize(("fields", "projects"), [("", [PROJECT]), ("projects: []", [])])
def test_allowed_projects_are_emptied_only_where_the_class_says_so(tmp_path, fields, projects):
    catalog = f"node_classes: {{gpu: {{hosts: [gpu-1, gpu-2], manage_hosts: false, {fields}}}}}"
    run = render_reserved(tmp_path, catalog, metadata={"filter_tenant_id": PROJECT})
    assert [spec["allowedProjects"] for spec in specs(run).values()] == [projects, projects]


def with_status(tmp_path, *aggregates):
    status = {"aggregates": [{"name": name, "uuid": name, "metadata": metadata} for name, metadata in aggregates]}
    (tmp_path / "objects.json").write_text(
        json.dumps({"kind": "Hypervisor", "metadata": {"name": "h1"}, "spec": {}, "status": status})
    )
    return "--hypervisors", tmp_path / "objects.json"


def test_a_patch_takes_no_host_out_of_another_services_aggregate(tmp_path):
    path = write_catalog(tmp_path, "node_classes: {general: {hosts: [h1], manage_hosts: false}}")
    run = render(path, *with_status(tmp_path, ("Neutron segment id 7", {}), ("onboarding", {})))
    assert specs(run)["h1"]["aggregates"] == ["Neutron segment id 7", "general"]
    assert "another service sets the members of Neutron segment id 7" in said(run)


def test_no_patch_is_written_for_an_aggregate_that_the_objects_show_to_be_blazars(tmp_path):
    path = write_catalog(tmp_path, "aggregates: {lease: {hosts: [h1], manage_hosts: false}}")
    run = render(path, *with_status(tmp_path, ("lease", {"blazar:owner": "web"})), status=1)
    assert "it belongs to Blazar" in said(run) and not run.out
