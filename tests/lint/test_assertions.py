from dataclasses import replace

import pytest

from flavorctl.catalog.load import load_catalog
from flavorctl.cloud.snapshot import dump_snapshot
from flavorctl.lint.assertions import findings_on
from flavorctl.lint.run import lint
from flavorctl.model import Project
from tests.builders import nodes
from tests.builders.asserted import SCHEDULER, asserting, with_flavor
from tests.builders.lint_cases import found, scheduler
from tests.builders.plans import bare_cloud, cloud_of
from tests.driver import catalog_of, flavorctl, write_catalog

ONLY = "{node_class: gpu, only: [team]}"
STRAY = nodes.flavor(name="stray")
BROKEN, UNDECIDED, NOTHING = "assertion-broken", "assertion-undecided", "assertion-matches-nothing"
NOT_CHECKED, AMBIGUOUS = "assertion-not-checked", "assertion-name-ambiguous"


def about_assertions(findings):
    rules = ("assertion-", "unknown-project")
    return [one for one in findings if one.rule.startswith(rules) and one.severity != "note"]


def judged(folder, *parts, cloud=None):
    return about_assertions(found(folder, *parts, cloud=cloud))


def assert_result(findings, rule, words=""):
    assert [one.rule for one in findings] == ([rule] if rule else []), findings
    assert all(words in f"{one.message} {one.suggestion}" for one in findings), findings
    assert all((one.severity == "error") == (rule not in (NOT_CHECKED, AMBIGUOUS)) for one in findings)


@pytest.mark.parametrize("cloud", [None, bare_cloud()], ids=["catalog", "cloud"])
@pytest.mark.parametrize(
    ("assertion", "rule", "words"),
    [
        (ONLY, None, ""),
        ("{node_class: gpu, only: [ml, {name: hr}]}", None, ""),
        ("{node_class: gpu, only: [{name: hr}]}", BROKEN, "project ml can boot the private flavor g1.big on h3"),
        ("{node_class: gpu, only: []}", BROKEN, "project ml can boot"),
        ("{node_class: general, only: [team]}", BROKEN, "can boot the public flavor m1.small on h1"),
        ("{node_class: gpu, only: [taem]}", NOTHING, "did you mean team?"),
        ("{project: web, can_boot: m1.small, zone: east}", None, ""),
        ("{project: web, can_boot: m1.small, zone: west}", BROKEN, "in the zone west. No host takes it: h[3-4]"),
        ("{project: web, can_boot: m1.small, zone: easst}", NOTHING, "did you mean east?"),
        ("{project: web, can_boot: m1.smal}", NOTHING, "did you mean m1.small?"),
        ("{project: web, can_boot: '*'}", BROKEN, "cannot boot g1.big. The flavor is private"),
        ("{project: ml, can_boot: '*'}", None, ""),
        ("{project: web, cannot_boot: 'g*'}", None, ""),
        ("{project: ml, cannot_boot: 'g*', zone: east}", None, ""),
        ("{project: ml, cannot_boot: 'g*', zone: west}", BROKEN, "project ml can boot the private flavor g1.big on h3"),
        ("{project: team, cannot_boot: 'g*'}", NOTHING, "team is an access list"),
    ],
)
def test_what_the_catalog_settles_is_judged_alike_with_and_without_a_cloud(tmp_path, cloud, assertion, rule, words):
    findings = judged(tmp_path, *asserting(assertion), cloud=cloud)
    assert_result([one for one in findings if rule != NOTHING or one.rule != BROKEN], rule, words)


@pytest.mark.parametrize(
    ("assertion", "rule"),
    [
        ("{project: web, cannot_boot: 'z*'}", NOTHING),
        ("{project: web, can_boot: m2.small}", NOTHING),
        ("{project: web, cannot_boot: 'g*', zone: north}", NOTHING),
        ("{node_class: gpu, only: [team, nobody]}", "unknown-project"),
    ],
)
def test_a_name_that_only_a_cloud_may_have_is_a_warning_without_one_and_an_error_with_one(tmp_path, assertion, rule):
    assert_result(judged(tmp_path, *asserting(assertion)), NOT_CHECKED)
    assert_result(judged(tmp_path, *asserting(assertion), cloud=bare_cloud()), rule)


def test_a_project_that_the_cloud_lacks_is_an_error_and_without_a_cloud_a_note_says_so(tmp_path):
    parts = asserting("{project: nobody, cannot_boot: 'g*'}")
    assert_result(judged(tmp_path, *parts, cloud=bare_cloud()), NOTHING, "there is no project nobody")
    (note,) = (one for one in found(tmp_path, *parts) if one.rule == NOT_CHECKED)
    assert note.severity == "note" and "not checked that their projects exist" in note.message


def test_a_flavor_that_unmanaged_names_is_no_typo(tmp_path):
    parts = asserting("{project: web, can_boot: m1.xsmall}")
    assert_result(judged(tmp_path, *parts), NOTHING)
    assert_result(judged(tmp_path, *parts, "unmanaged: {flavors: [m1.xsmall]}"), NOT_CHECKED)


def test_a_flavor_outside_the_catalog_gets_in_by_image_unless_it_is_pruned_or_the_class_is_reserved(tmp_path):
    cloud, catalog = with_flavor(bare_cloud(), STRAY), catalog_of(tmp_path, *asserting(ONLY))
    words = "project hr can boot the public flavor stray on h3, from an image of its own with trait:CUSTOM_NODE_CLASS"
    assert_result(about_assertions(lint(catalog, cloud)), BROKEN, words)
    assert about_assertions(lint(catalog, cloud, prune=True)) == []
    assert judged(tmp_path, *asserting(ONLY, gpu="exclusive: true, access_lists: [team]"), cloud=cloud) == []


def test_a_way_that_needs_an_image_counts_against_cannot_boot_and_not_for_can_boot(tmp_path):
    cloud = with_flavor(bare_cloud(), STRAY)
    for claim, words in (("cannot_boot", "from an image"), ("can_boot", "isolated by gpu")):
        parts = asserting(f"{{project: web, {claim}: stray, zone: west}}")
        assert_result(judged(tmp_path, *parts, cloud=cloud), BROKEN, words)


def test_a_public_flavor_breaks_only_even_if_every_present_project_is_allowed(tmp_path):
    parts = asserting("{node_class: general, only: [web, ml, hr]}")
    assert_result(judged(tmp_path, *parts, cloud=bare_cloud()), BROKEN, "any other project can boot")


def test_the_example_is_a_project_that_can_really_get_in(tmp_path):
    parts = asserting(ONLY, gpu="projects: [ml, web]", big="")
    assert_result(judged(tmp_path, *parts, cloud=bare_cloud()), BROKEN, "project web can boot")


def test_a_host_that_is_out_of_service_counts(tmp_path):
    cloud = bare_cloud()
    cloud = replace(cloud, nodes=tuple(replace(node, enabled=False, up=False) for node in cloud.nodes))
    parts = asserting("{node_class: gpu, only: []}", "{project: web, can_boot: m1.small, zone: east}")
    assert_result(judged(tmp_path, *parts, cloud=cloud), BROKEN, "project ml can boot")


@pytest.mark.parametrize("cloud", [None, bare_cloud()], ids=["catalog", "cloud"])
def test_a_reservation_proves_nothing_until_the_scheduler_is_declared(tmp_path, cloud):
    options = {"gpu": "projects: [ml]", "big": ""}
    assert judged(tmp_path, *asserting(ONLY, **options), cloud=cloud) == []
    undeclared = asserting(ONLY, **options, settings="cloud: {release: '2025.1'}")
    assert_result(judged(tmp_path, *undeclared, cloud=cloud), UNDECIDED, "cloud.scheduler")
    assert_result(judged(tmp_path, *asserting(ONLY, **options, settings=scheduler()), cloud=cloud), BROKEN)


@pytest.mark.parametrize(
    ("filter_name", "words"), [("SiteFilter", "filters_that_pass_all_hosts"), ("NUMATopologyFilter", "hardware")]
)
def test_an_undecided_host_does_not_prove_can_boot(tmp_path, filter_name, words):
    more = "pinned: {node_class: general, vcpus: 1, ram: 512, disk: 1, extra_specs: {'hw:numa_nodes': '1'}}"
    parts = asserting("{project: web, can_boot: pinned}", more=more, settings=scheduler(filter_name))
    assert_result(judged(tmp_path, *parts, cloud=bare_cloud()), UNDECIDED, words)
    assert_result(judged(tmp_path, *parts), NOT_CHECKED, words)


def test_a_class_without_members_proves_nothing(tmp_path):
    parts = (SCHEDULER, "node_classes: {gpu: {select: {name: ['x*']}}}", "assertions: [{node_class: gpu, only: []}]")
    (tmp_path / "cloud.json").write_text(dump_snapshot(bare_cloud()))
    run = flavorctl("lint", write_catalog(tmp_path, *parts), "--snapshot", tmp_path / "cloud.json", status=1)
    assert "the class gpu has no hosts" in run.out


def test_a_class_whose_members_only_a_cloud_tells_is_not_passed_without_one(tmp_path):
    parts = (SCHEDULER, "node_classes: {gpu: {select: {name: ['h*']}}}", "assertions: [{node_class: gpu, only: []}]")
    assert_result(judged(tmp_path, *parts), NOT_CHECKED, "which hosts the class gpu has")


def test_the_hosts_of_a_class_are_its_members_in_the_cloud_that_is_judged(tmp_path):
    cloud = cloud_of(tmp_path, *asserting())
    catalog = catalog_of(tmp_path, *asserting(ONLY, settings=scheduler()))
    assert list(findings_on(catalog, cloud)) == []
    drifted = replace(cloud.aggregates["gpu"], hosts=frozenset({"h2", "h3"}))
    cloud = replace(cloud, aggregates={**cloud.aggregates, "gpu": drifted})
    assert_result(list(findings_on(catalog, cloud)), BROKEN, "m1.small on h2")
    assert about_assertions(lint(catalog, cloud)) == []


def test_a_member_in_a_cell_that_is_down_is_undecided(tmp_path):
    cloud = cloud_of(tmp_path, *asserting())
    cloud = replace(cloud, nodes=cloud.nodes[:3], down_cell_hosts=frozenset({"h4"}))
    assert_result(list(findings_on(catalog_of(tmp_path, *asserting(ONLY)), cloud)), UNDECIDED, "h4")


def test_the_machines_of_one_ironic_service_are_told_apart(tmp_path):
    ironic = {"capabilities": {"hypervisor_type": "ironic"}}
    machines = tuple(nodes.machine("ironic", name, f"CUSTOM_{name.upper()}", **ironic) for name in ("gold", "tin"))
    catalog = """
        node_classes:
          gold: {hosts: [ironic], resource_class: gold}
          tin: {hosts: [ironic], resource_class: tin}
        flavors:
          gold: {node_class: gold, vcpus: 1, ram: 512, disk: 1, projects: [ml]}
          tin: {node_class: tin, vcpus: 1, ram: 512, disk: 1}
        assertions: [{node_class: gold, only: [ml]}, {node_class: tin, only: [ml]}]
    """
    findings = judged(tmp_path, SCHEDULER, catalog, cloud=replace(bare_cloud(), nodes=machines))
    assert_result(findings, BROKEN, "the class tin is open")


def test_a_name_of_both_a_list_and_a_project_gets_a_warning_unless_they_are_the_same(tmp_path):
    cloud = bare_cloud()
    cloud = replace(cloud, projects={**cloud.projects, "t": Project("t", "team")})
    assert_result(judged(tmp_path, *asserting(ONLY), cloud=cloud), AMBIGUOUS, "is taken for the list")
    assert_result(judged(tmp_path, *asserting("{node_class: gpu, only: [{name: team}]}"), cloud=cloud), BROKEN)
    same = [part.replace("team", "ml") for part in asserting(ONLY)]
    assert judged(tmp_path, *same, cloud=cloud) == []


def test_without_a_cloud_an_id_may_be_any_project(tmp_path):
    assert_result(judged(tmp_path, *asserting(ONLY, big="projects: [{id: ml}, {id: abc}]")), NOT_CHECKED)
    assert_result(
        judged(tmp_path, *asserting("{project: web, can_boot: g1.big}", big="projects: [{id: a}]")), NOT_CHECKED
    )


def test_without_a_cloud_an_unpinned_flavor_may_have_hosts_that_are_not_listed(tmp_path):
    parts = asserting("{project: web, can_boot: huge}", more="huge: {vcpus: 900, ram: 512, disk: 1}")
    assert_result(judged(tmp_path, *parts), NOT_CHECKED, "the cloud may have more hosts")
    assert_result(judged(tmp_path, *parts, cloud=bare_cloud()), BROKEN, "h[1-2] (900")


@pytest.mark.parametrize(
    ("assertion", "rule"),
    [
        ("can_boot: m1.old", BROKEN),
        ("can_boot: 'm1.o*'", BROKEN),
        ("can_boot: 'm1.*'", None),
        ("cannot_boot: m1.old", None),
    ],
)
def test_no_project_can_boot_a_retired_flavor_and_a_glob_passes_over_it(tmp_path, assertion, rule):
    parts = asserting(f"{{project: web, {assertion}}}", more="m1.old: {vcpus: 1, ram: 512, retired: true}")
    assert_result(judged(tmp_path, *parts, cloud=bare_cloud()), rule, "which the catalog retires")


@pytest.mark.parametrize(("flavors", "rules"), [("g1.old", ["assertion-misses-successor"]), ("'g1.*'", [])])
def test_cannot_boot_of_a_retired_flavor_should_cover_its_successor(tmp_path, flavors, rules):
    more = "g1.old: {vcpus: 1, ram: 512, retired: true}"
    catalog = catalog_of(tmp_path, *asserting(f"{{project: web, cannot_boot: {flavors}}}", more=more))
    retired = replace(catalog.flavors["g1.old"], successor="g1.big")
    catalog = replace(catalog, flavors={**catalog.flavors, "g1.old": retired})
    assert [one.rule for one in about_assertions(lint(catalog, bare_cloud()))] == rules


def test_no_ignore_entry_hides_a_failure(tmp_path):
    ignore = f"ignore: [{BROKEN}, {NOTHING}, {UNDECIDED}]"
    parts = asserting("{node_class: gpu, only: []}", "{project: web, can_boot: z}", gpu=ignore, big=ignore)
    findings = judged(tmp_path, *parts, f"policy: {{{ignore}}}", cloud=bare_cloud())
    assert [(one.rule, one.severity) for one in findings] == [(BROKEN, "error"), (NOTHING, "error")]


@pytest.mark.parametrize(
    ("assertion", "words"),
    [
        ("{node_class: gup, only: [team]}", "there is no node class gup"),
        ("{node_class: gpu}", "claims nothing"),
        ("{only: [team]}", "needs a node_class"),
        ("{can_boot: a}", "needs a project"),
        ("{project: web, can_boot: a, cannot_boot: b}", "has can_boot and cannot_boot"),
        ("{node_class: gpu, only: [], zone: east}", "takes no zone"),
        ("{node_class: gpu, only: }", "only"),
        ("{node_class: gpu, only: team}", "list"),
        ("{project: web, can_boot: [a, b]}", "can_boot"),
        ("{project: web, can_boot: ''}", "can_boot"),
        ("{project: web, can_boot: m1.small, zone: }", "zone"),
        ("{project: {tag: a}, cannot_boot: a}", "tag"),
        ("gpu", "mapping"),
    ],
)
def test_a_malformed_assertion_is_an_error(tmp_path, assertion, words):
    assert words in flavorctl("lint", write_catalog(tmp_path, *asserting(assertion)), status=1).out


def test_the_assertions_of_included_files_are_joined_and_their_lists_count_as_used(tmp_path):
    (tmp_path / "more.yaml").write_text("assertions: [{node_class: gpu, only: [others]}]\naccess_lists: {others: [hr]}")
    catalog = load_catalog(write_catalog(tmp_path, "include: [more.yaml]", *asserting(ONLY)))
    (broken,) = (one for one in lint(catalog) if one.severity != "note")
    assert len(catalog.assertions) == 2 and broken.rule == BROKEN and broken.location.file.endswith("more.yaml")


def test_diff_refuses_a_catalog_that_breaks_an_assertion(tmp_path):
    for name, big in (("old", "projects: [ml]"), ("new", "projects: [ml, web]")):
        (tmp_path / name).mkdir()
        write_catalog(tmp_path / name, *asserting(ONLY, big=big))
    assert BROKEN in flavorctl("diff", tmp_path / "old", tmp_path / "new", status=1).out
    assert BROKEN not in flavorctl("diff", tmp_path / "new", tmp_path / "old").out


def test_fix_keeps_the_assertions(tmp_path):
    more = "typo: {node_class: general, vcpus: 1, ram: 512, disk: 1, extra_specs: {'hw:cpu_polcy': shared}}"
    path = write_catalog(tmp_path, *asserting(ONLY, more=more))
    before = path.read_text()
    flavorctl("lint", path, "--fix")
    assert path.read_text() == before.replace("polcy", "policy")
