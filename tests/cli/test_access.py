"""flavorctl access"""

import csv
import io
from dataclasses import replace

import pytest

from flavorctl.cloud.snapshot import dump_snapshot
from flavorctl.model import Project, Quotas
from tests.builders.nodes import aggregate, cloud, flavor, node
from tests.driver import LAB_CLOUD, flavorctl, lint, write_catalog
from tests.lab.client import LabError

TRAIT = "CUSTOM_NODE_CLASS_GPU"
CATALOG = """
node_classes:
  gpu: {hosts: [gpu-01, gpu-02], exclusive: true}
flavors:
  g1: {node_class: gpu, vcpus: 2, ram: 2048, disk: 10, projects: [ml]}
"""
CONFINING = LAB_CLOUD + "    limit_tenants_to_placement_aggregate: true\n"


def private(name, *projects):
    grants = frozenset(f"id-{project}" for project in projects)
    return flavor({f"trait:{TRAIT}": "required"}, name=name, public=False, projects=grants)


def gpu_cloud(*others, flavors=(), names=(), gpu_hosts="gpu-01 gpu-02", **fields):
    nodes = [node("gen-01"), node("gen-02"), node("gpu-01", [TRAIT]), node("gpu-02", [TRAIT], enabled=False)]
    gpu = aggregate("gpu", gpu_hosts, {"node_class": "gpu", f"trait:{TRAIT}": "required"})
    projects = {f"id-{name}": Project(f"id-{name}", name) for name in ("ml", "web", *names)}
    by_name = {each.name: each for each in (private("g1", "ml"), flavor(name="old"), *flavors)}
    return cloud(nodes, gpu, *others, flavors=by_name, projects=projects, **fields)


@pytest.fixture
def access(tmp_path):
    def run(a_cloud, *arguments, settings=LAB_CLOUD, status=0):
        (tmp_path / "cloud.json").write_text(dump_snapshot(a_cloud))
        path = [write_catalog(tmp_path, settings, CATALOG)] if settings else []
        return flavorctl("access", *path, "--snapshot", tmp_path / "cloud.json", *arguments, status=status)

    return run


@pytest.fixture
def rows(access):
    def run(a_cloud, *arguments, keys=("project", "flavor", "hosts", "how"), **options):
        found = access(a_cloud, *arguments, "--format", "json", **options).json["access"]
        return [tuple(" ".join(row[key]) if isinstance(row[key], list) else row[key] for key in keys) for row in found]

    return run


def test_a_class_has_its_grants_and_what_an_image_adds(rows):
    keys = ("project", "flavor", "hosts", "how", "in_catalog", "quota_allows", "image_properties")
    assert rows(gpu_cloud(), "--node-class", "gpu", keys=keys) == [
        ("ml", "g1", "gpu-01 gpu-02", "grant", True, None, {}),
        ("*", "old", "gpu-01 gpu-02", "image", False, None, {f"trait:{TRAIT}": "required"}),
    ]


def test_the_text_for_a_class(access):
    no_cores = Quotas(nova={"id-ml": {"cores": 0}})
    assert access(gpu_cloud(quotas=no_cores), "--node-class", "gpu").out.splitlines()[1:] == [
        "",
        "Every project",
        f"  image   old (not in the catalog) on gpu-[01-02], with an image that has trait:{TRAIT}=required",
        "",
        "ml",
        "  grant   g1 on gpu-[01-02]",
        "",
        "Useless, because the quota holds not even one such server",
        "  - ml: g1",
        "",
        "note: gpu-02: disabled or down now, and judged as if back in service",
        "note: admins bypass access lists: they can boot any flavor, in any project",
        "Every project can land there.",
    ]


@pytest.mark.parametrize("output_format", ["text", "json", "csv", "markdown"])
def test_each_format_says_once_that_admins_bypass_access_lists(access, output_format):
    assert access(gpu_cloud(), "--format", output_format).text.count("admins bypass access lists") == 1


def test_a_project_and_a_host_narrow_the_answer(rows, access):
    assert rows(gpu_cloud(), "--project", "web") == [
        ("web", "old", "gen-01 gen-02", "public"),
        ("web", "old", "gpu-01 gpu-02", "image"),
    ]
    assert rows(gpu_cloud(), "--project", "ml", "--host", "gen-01.node") == [("ml", "old", "gen-01", "public")]
    closed = replace(gpu_cloud(), flavors={})
    assert access(closed, "--host", "gpu-01").out.endswith("No project can land there.\n")


def test_a_project_with_rows_of_its_own_has_all_of_its_hosts_in_them(rows):
    kept = gpu_cloud(aggregate("kept", "gen-02", {"filter_tenant_id": "id-web"}))
    assert rows(kept)[1:] == [
        ("*", "old", "gen-01", "public"),
        ("*", "old", "gpu-01 gpu-02", "image"),
        ("web", "old", "gen-01 gen-02", "public"),
        ("web", "old", "gpu-01 gpu-02", "image"),
    ]
    assert rows(kept, "--host", "gen-01") == [("*", "old", "gen-01", "public")]
    assert rows(kept, "--host", "gen-02") == [("web", "old", "gen-02", "public")]


def test_a_confined_project_is_not_covered_by_the_row_for_all_others(rows, access):
    kept = gpu_cloud(aggregate("kept", "gen-02", {"filter_tenant_id": "id-web"}))
    expected = [("*", "old", "gen-01", "public"), ("web", "old", "", "public")]
    assert rows(kept, "--host", "gen-01", settings=CONFINING) == expected
    assert "Every project but web can land there." in access(kept, "--host", "gen-01", settings=CONFINING).out


def test_without_a_catalog_no_host_is_said_to_be_closed_by_a_filter(rows, access):
    kept = gpu_cloud(aggregate("kept", "gpu-01 gpu-02", {"filter_tenant_id": "id-web"}))
    keys = ("project", "flavor", "hosts", "undecided", "in_catalog")
    assert ("ml", "g1", "gpu-01", "gpu-01", None) in rows(kept, "--host", "gpu-01", keys=keys, settings=None)
    text = access(kept, "--node-class", "gpu", settings=None).out
    assert "g1 perhaps on gpu-[01-02]" in text and "settings are not known" in text and "defaults" not in text
    assert text.endswith("1 project can land there: web. It is not ruled out that other projects can.\n")


def test_a_host_that_left_its_aggregate_still_counts_for_the_class(access, rows):
    drifted = gpu_cloud(gpu_hosts="gpu-01")
    assert ("*", "old", "gpu-02", "public") in rows(drifted, "--node-class", "gpu")
    assert "gpu-02: counted, although only the catalog" in access(drifted, "--node-class", "gpu").out


def test_a_flavors_old_name_is_in_the_catalog(tmp_path):
    path = write_catalog(tmp_path, LAB_CLOUD, CATALOG.replace("[ml]", "[ml], renamed_from: old"))
    (tmp_path / "cloud.json").write_text(dump_snapshot(gpu_cloud()))
    found = flavorctl("access", path, "--snapshot", tmp_path / "cloud.json", "--format", "json").json["access"]
    assert {(row["flavor"], row["in_catalog"]) for row in found} == {("g1", True), ("old", True)}


@pytest.mark.parametrize("cut_short", [False, True])
def test_a_project_was_deleted_for_certain_if_keystone_lists_all(access, cut_short):
    stale = gpu_cloud(flavors=[private("g2", "gone")], domains={"default": "Default"}, projects_cut_short=cut_short)
    assert access(stale, "--format", "json").json["notes"][-2].endswith("hides it" if cut_short else "was deleted")


def test_namesakes_a_project_named_star_and_a_deleted_one_are_told_apart(rows, access):
    twins = gpu_cloud(names=["*"], flavors=[private("g2", "ml", "twin", "*", "gone")])
    twins = replace(twins, projects={**twins.projects, "id-twin": Project("id-twin", "ml", "lab", "lab-id")})
    named = [project for project, name, *_ in rows(twins) if name == "g2"]
    assert named == ["*@Default", "id-gone", "ml@Default", "ml@lab"]
    assert "id-gone: named by a grant or a tenant key, but not listed" in access(twins).out
    assert "ml@Default, ml@lab" in access(twins, "--project", "ml", status=1).err
    assert [name for _, name, _, how in rows(twins, "--project", "ml@lab") if how == "grant"] == ["g2"]


@pytest.mark.parametrize(
    ("driver", "quotas", "allowed"),
    [
        ("nova", Quotas(nova={"id-ml": {"cores": 2, "ram": -1}}), True),
        ("nova", Quotas(nova={"id-ml": {"cores": 1, "ram": -1}}), False),
        ("unified_limits", Quotas(registered={"servers": 5, "class:VCPU": 1}), False),
        ("unified_limits", Quotas(registered={"class:VCPU": 1}, limits={"id-ml": {"class:VCPU": 2}}), True),
        ("unified_limits", Quotas(registered={"class:VCPU": 1}, hidden=frozenset({"id-ml"})), None),
        (None, Quotas(nova={"id-ml": {"cores": 2}}), True),
        (None, Quotas(nova={"id-ml": {"cores": 2}}, registered={"class:VCPU": 1}), None),
    ],
)
def test_quotas(rows, driver, quotas, allowed):
    settings = driver and f"{LAB_CLOUD}  quota_driver: {driver}\n"
    assert rows(gpu_cloud(quotas=quotas), keys=("flavor", "quota_allows"), settings=settings)[0] == ("g1", allowed)


def test_names_stay_text_in_csv_and_markdown(access):
    names = ["=1+1", "007", "a|b`", "x,\ny"]
    hostile = gpu_cloud(names=names, flavors=[private("2-4-20", *names)])
    table = list(csv.DictReader(io.StringIO(access(hostile, "--format", "csv").out)))
    assert [(row["project"], row["hosts"]) for row in table if row["flavor"] == "'2-4-20"] == [
        (name, "gpu-01 gpu-02") for name in ("'007", "'=1+1", "a|b`", "x,\\ny")
    ]
    assert "| `007`, `=1+1`, `` a\\|b` ``, `x,\\ny` | `2-4-20` | grant |" in access(hostile, "--format", "markdown").out


def test_long_text_is_folded_unless_all_is_given(access):
    names = [f"team-{number:02}" for number in range(40)]
    many = gpu_cloud(names=names, flavors=[private(f"for-{name}", name) for name in names])
    short = access(many).out
    assert len(short.splitlines()) < 40 and "34 more groups of projects not shown" in short
    for whole in (access(many, "--all").out, access(many, "--format", "markdown").out):
        assert all(f"for-{name}" in whole for name in names)


@pytest.mark.parametrize(
    ("arguments", "settings", "expected"),
    [
        (("--node-class", "gpus"), LAB_CLOUD, "did you mean gpu?"),
        (("--node-class", "gpus"), None, "did you mean gpu?"),
        (("--host", "gpu-1"), LAB_CLOUD, "did you mean gpu-01"),
        (("--project", "wbe"), LAB_CLOUD, "did you mean web?"),
    ],
)
def test_an_unknown_name_is_an_error(access, arguments, settings, expected):
    assert expected in access(gpu_cloud(), *arguments, settings=settings, status=1).err


def test_hosts_that_cannot_be_judged_never_pass_for_closed(access):
    elsewhere = replace(gpu_cloud(gpu_hosts=""), nodes=(node("gen-01"),))
    assert "no host of the node class gpu" in access(elsewhere, "--node-class", "gpu", status=1).err
    half = replace(gpu_cloud(), nodes=gpu_cloud().nodes[:3], down_cell_hosts=frozenset({"gpu-02"}))
    assert "a cell is down" in access(half, "--node-class", "gpu", status=1).out
    access(half, "--host", "gpu-01")
    access(half, "--host", "gpu-01", "--node-class", "gpu", status=2)


def test_the_live_cloud_is_asked_only_for_the_quotas_that_matter(lab, tmp_path):
    lab.create_flavor("open")
    lab.create_flavor("large", vcpus=4, projects=["web", "finance"])
    lab.nova("PUT", f"/os-quota-sets/{lab.project_id('web')}", {"quota_set": {"cores": 3}})

    def allowed(*arguments):
        found = flavorctl("access", *arguments, "--host", "gen-01", "--format", "json").json["access"]
        return {row["project"]: row["quota_allows"] for row in found}

    def quota_requests():
        return sum("os-quota-sets" in path for _, _, path in lab.requests())

    assert allowed() == {"finance": True, "web": False, "*": None}
    assert quota_requests() == 2 and not lab.writes()

    lab.configure(quota={"driver": "nova.quota.UnifiedLimitsDriver"})
    for resource, limit in {"servers": 5, "class:VCPU": 3, "class:MEMORY_MB": 9000, "class:DISK_GB": 90}.items():
        lab.set_limit(resource, limit)
    lab.set_limit("class:VCPU", 4, project="web")
    lab.forget_requests()
    catalog = write_catalog(tmp_path, LAB_CLOUD + "  quota_driver: unified_limits\n")
    assert allowed(catalog) == {"finance": False, "web": True, "*": None}
    assert quota_requests() == 0
    assert lab.boot("large", project="web")["status"] == "ACTIVE"
    with pytest.raises(LabError, match="403"):
        lab.boot("large", project="finance")


def test_lint_finds_the_same_way_in_where_another_isolated_aggregate_overlaps(tmp_path, rows):
    keeps_off = flavor({"trait:CUSTOM_OTHER": "forbidden"}, name="old")
    overlapping = gpu_cloud(aggregate("other", "gpu-02", {"trait:CUSTOM_OTHER": "required"}), flavors=[keeps_off])
    assert ("*", "old", "gpu-01", "image") in rows(overlapping, "--node-class", "gpu")
    findings = lint(tmp_path / "catalog.yaml", "--snapshot", tmp_path / "cloud.json")
    assert any(found["rule"] == "exclusive-reached-by-image" for found in findings)
