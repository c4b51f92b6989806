"""A root file's overrides change what it includes, and nothing goes unmatched in silence."""

import pytest

from tests.driver import REPOSITORY, catalog_of, errors, flavorctl, lint, write_catalog

COMMON = """
cloud: {release: "2026.2", scheduler: {enable_isolated_aggregate_filtering: true, host_subset_size: 2}}
node_classes:
  general: {hosts: [gen-1], metadata: {rack: a, row: b}, hardware: {vcpus: 64, ram: 256GiB, disk: 2000}}
aggregates:
  az1: {availability_zone: az1, hosts: [gen-1]}
access_lists: {ml: [ml-research]}
profiles: {base: {extra_specs: {"hw_rng:allowed": true, "hw:watchdog_action": reset}}}
families:
  m1:
    node_class: general
    profiles: [base]
    disk: 40
    sizes: {small: {vcpus: 1, ram: 4GiB}, large: {vcpus: 4, ram: 16GiB, access_lists: [ml]}}
    variants: {"": {}, .win: {}}
"""


@pytest.fixture
def region(tmp_path):
    (tmp_path / "common.yaml").write_text(COMMON)
    return lambda overrides: (tmp_path, "include: [common.yaml]", f"overrides: {overrides}")


def test_an_exact_name_wins_over_globs_and_a_later_glob_over_an_earlier(region):
    text = '{flavors: {m1.large: {disk: 100}, "m1.*": {disk: 50}, "*.win": {disk: 60}}}'
    disks = {name: each.flavor.disk for name, each in catalog_of(*region(text)).flavors.items()}
    assert disks == {"m1.small": 50, "m1.large": 100, "m1.small.win": 60, "m1.large.win": 60}


def test_omit_leaves_out_a_flavor_or_its_keys(region):
    text = '{flavors: {"*.win": {omit: true}, m1.large.win: {omit: false}, m1.small: {omit: ["hw_rng:allowed"]}}}'
    has_key = {n: "hw_rng:allowed" in each.flavor.extra_specs for n, each in catalog_of(*region(text)).flavors.items()}
    assert has_key == {"m1.small": False, "m1.large": True, "m1.large.win": True}


def test_mappings_are_merged_and_lists_are_replaced(region):
    catalog = catalog_of(
        *region(
            '{cloud: {release: "2025.1", scheduler: {host_subset_size: 3}}, access_lists: {ml: [staging]}, '
            'aggregates: {"az*": {omit: true}}, profiles: {base: {swap: 512, omit: ["hw:watchdog_action"]}}, '
            "node_classes: {general: {hosts: [west-1], hardware: {vcpus: 8}, metadata: {rack: c}, omit: [row]}}}"
        )
    )
    scheduler, large = catalog.scheduler, catalog.flavors["m1.large"]
    assert catalog.release.number == "2025.1"
    assert (scheduler.host_subset_size, scheduler.enable_isolated_aggregate_filtering) == (3, True)
    (aggregate,) = catalog.aggregates.values()
    assert (list(aggregate.hosts), aggregate.metadata) == (["west-1"], {"node_class": "general", "rack": "c"})
    assert ([project.name for project in large.projects], large.flavor.swap) == (["staging"], 512)
    assert "hw:watchdog_action" not in large.flavor.extra_specs
    assert catalog.tree.get("node_classes")["general"]["hardware"] == {"vcpus": 8, "ram": "256GiB", "disk": "2000"}


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        ("{flavors: {m1.lagre: {disk: 1}}}", "did you mean m1.large?"),
        ('{flavors: {"*.linux": {omit: true}}}', "matches no flavor"),
        ("{node_classes: {generl: {hosts: []}}}", "matches no node class"),
        ("{access_lists: {web: [a]}}", "matches no access list"),
        ('{flavors: {"m1.*": {omit: ["hw_rng:alowed"]}}}', "did you mean hw_rng:allowed?"),
        ("{node_classes: {general: {omit: [rak]}}}", "did you mean rack?"),
        ("{node_classes: {general: {omit: true}}}", "there is no node class general"),
        ("{flavors: {m1.large: }}", "is empty"),
        ("{flavors: {m1.large: {dsik: 1}}}", "did you mean disk?"),
        ("{flavors: {*.win: {omit: true}}}", "quote"),
        ("{m1.large: {disk: 1}}", "has no field m1.large"),
    ],
)
def test_a_faulty_override_is_one_error(region, overrides, words):
    (found,) = errors(lint(write_catalog(*region(overrides))))
    assert words in found["message"] + found["suggestion"]


def test_an_included_file_cannot_have_overrides(tmp_path):
    (tmp_path / "common.yaml").write_text(COMMON + "overrides: {flavors: {m1.large: {disk: 1}}}")
    (found,) = errors(lint(write_catalog(tmp_path, "include: [common.yaml]")))
    assert (found["file"].endswith("common.yaml"), "root file" in found["message"]) == (True, True)


def test_lint_fix_edits_an_override(region):
    path = write_catalog(*region('{flavors: {"*.win": {extra_specs: {"hw:cpu_polcy": shared}}}}'))
    flavorctl("lint", path, "--fix")
    assert '"hw:cpu_policy": shared' in path.read_text()


def test_explain_shows_where_each_value_comes_from():
    two = REPOSITORY / "examples/two-regions/regions/two"
    assert "disk: 100  (override m1.large, " in flavorctl("explain", two, "m1.large").out
    origins = flavorctl("explain", two, "m1.large", "--format", "json").json["origins"]
    assert (origins["vcpus"]["from"], origins["vcpus"]["file"].endswith("flavors.yaml")) == ("size large", True)
