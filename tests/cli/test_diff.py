import pytest

from tests.builders.repositories import commit
from tests.driver import REFERENCE, REPOSITORY, flavorctl, write_catalog

SCHEDULER = """cloud: {scheduler: {enabled_filters: [ComputeFilter, AggregateInstanceExtraSpecsFilter]}}"""
CLASSES = """
node_classes:
  general: {hosts: [h1], hardware: {vcpus: 8, ram: 32GiB, disk: 100}}
  gpu: {hosts: [g1, g2], hardware: {vcpus: 8, ram: 64GiB, disk: 100}}
"""
FLAVORS = """
flavors:
  small: {vcpus: 1, ram: 512, disk: 1, node_class: general}
  big: {vcpus: 4, ram: 16GiB, disk: 1, node_class: [general, gpu]}
"""
CATALOG = SCHEDULER + CLASSES + FLAVORS
SELECTED = CATALOG.replace("hosts: [g1, g2]", "select: {name: 'g*', traits: [CUSTOM_GPU]}")


@pytest.fixture
def diff(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(old, new, *arguments, status=0):
        for name, text in (("old", old), ("new", new)):
            (tmp_path / name).mkdir(exist_ok=True)
            write_catalog(tmp_path / name, text)
        return flavorctl("diff", "old", "new", *arguments, status=status)

    return run


@pytest.fixture
def as_json(diff):
    return lambda old, new, status=0: diff(old, new, "--format", "json", status=status).json


def changes(result):
    return [(change["action"], change["kind"], change["name"]) for change in result["changes"]]


def effects(result):
    return {each["flavor"]: (each["gained"], each["lost"], each["undecided"]) for each in result["placement"]}


def has_note(result, text):
    return any(text in note for note in result["notes"])


def test_json_has_plans_keys_and_what_only_old_names_needs_prune(as_json):
    result = as_json(CATALOG, CATALOG.replace("small", "tiny").replace("vcpus: 4", "vcpus: 6"))
    assert changes(result) == [
        ("replace", "flavor", "big"),
        ("delete", "flavor", "small"),
        ("create", "flavor", "tiny"),
    ]
    assert "--prune" in result["changes"][1]["notes"][0] and result["changes"][0]["servers"] is None
    assert [guard["flag"] for guard in result["guards"]] == ["--allow-replace"]
    assert has_note(result, "no cloud was read") and not has_note(result, "snapshot")
    plan = flavorctl("plan", REFERENCE, "--snapshot", REPOSITORY / "examples/snapshot.json", "--format", "json").json
    assert result.keys() - plan.keys() == {"old", "new", "may_change_more"} and result.keys() > plan.keys()


def test_changed_hardware_has_a_placement_effect_and_no_change(diff, as_json):
    smaller = CATALOG.replace("32GiB", "8GiB")
    result = as_json(CATALOG, smaller)
    assert (changes(result), effects(result)) == ([], {"big": ([], ["h1"], [])})
    assert has_note(result, "hardware of h1 differs")
    comment = diff(CATALOG, smaller, "--format", "markdown", "--check", status=3).out
    assert "no changes to apply, but a placement effect on 1 flavor" in comment and "`loses h1`" in comment
    assert diff(CATALOG, CATALOG, "--check").out.endswith("From old to new: no changes.\n")


def test_a_host_that_joins_its_first_class_has_that_hardware_on_both_sides(as_json):
    old = CATALOG + "aggregates: {rack: {hosts: [h1, h2]}}"
    result = as_json(old, old.replace("hosts: [h1],", "hosts: [h1, h2],"))
    assert effects(result)["small"] == (["h2"], [], []) and not has_note(result, "hardware")


def test_changed_settings_have_a_placement_effect_unless_the_old_ones_are_unknown(as_json):
    old = CATALOG + "aggregates: {few: {hosts: [g1], metadata: {instance_type: small}}}"
    new = old.replace("[ComputeFilter,", "[ComputeFilter, AggregateTypeAffinityFilter,")
    result = as_json(old, new)
    assert effects(result) == {"big": ([], ["g1"], [])} and has_note(result, "settings differ (enabled_filters)")
    result = as_json(old.replace(SCHEDULER, ""), new)
    assert effects(result) == {} and has_note(result, "only NEW declares cloud.scheduler")


@pytest.mark.parametrize(
    ("old", "new", "note"),
    [
        (SELECTED, SELECTED.replace("CUSTOM_GPU", "CUSTOM_A100"), "the select of gpu"),
        (CATALOG, SELECTED, "the select of gpu"),
        (SELECTED, CATALOG, "the select of gpu"),
        (CATALOG, CATALOG.replace("small: {", "small: {id: s1, "), "only NEW gives the id of small"),
        (CATALOG + "unmanaged: {extra_specs: ['quota:*']}", CATALOG, "the extra_specs that match quota:*"),
    ],
    ids=["selector", "to-selector", "from-selector", "id", "unmanaged"],
)
def test_a_change_that_only_the_cloud_can_show_is_a_note_and_fails_the_check(diff, old, new, note):
    result = diff(old, new, "--format", "json", "--check", status=3).json
    assert not (result["changes"] or result["placement"] or result["guards"]) and has_note(result, note)


def test_a_selector_drops_the_named_hosts_that_it_cannot_match(as_json):
    result = as_json(CATALOG, SELECTED.replace("g*", "g1*"))
    assert effects(result) == {"big": ([], ["g2"], [])}


def test_a_renamed_class_with_the_same_selector_keeps_its_hosts(as_json):
    result = as_json(SELECTED, SELECTED.replace("gpu", "cards"))
    assert ("delete", "aggregate", "gpu") in changes(result) and effects(result) == {}


def test_a_flavor_on_an_aggregate_of_unknown_members_is_undecided_and_not_without_a_host(as_json):
    old = CATALOG + "aggregates: {ssd: {select: {traits: [STORAGE_DISK_SSD]}, metadata: {ssd: 'yes'}}}"
    new = old.replace("small: {", "small: {extra_specs: {'aggregate_instance_extra_specs:ssd': 'yes'}, ")
    result = as_json(old, new)
    assert effects(result) == {"small": ([], [], ["h1"])} and result["placement"][0]["hosts_after"] == 1
    assert result["guards"][0]["message"].endswith("no host, depending on the members of ssd")


def test_hosts_without_hardware_and_projects_are_noted(as_json):
    old = CATALOG.replace(", hardware: {vcpus: 8, ram: 32GiB, disk: 100}", "")
    result = as_json(old, old + "  own: {vcpus: 1, ram: 512, disk: 1, node_class: general, projects: [ml]}")
    assert effects(result) == {"own": ([], [], ["h1"])} and result["changes"][0]["after"]["projects"] == ["ml"]
    assert has_note(result, "no hardware is declared for h1") and has_note(result, "projects are shown as")


def test_a_quota_that_only_old_sets_stays(as_json):
    result = as_json(CATALOG + "quotas: [{project: ml, cores: 10}]", CATALOG)
    assert not result["changes"] and has_note(result, "only OLD sets cores of ml")


def test_errors_fail_in_new_and_are_a_note_in_old(diff, as_json):
    broken = CATALOG.replace("vcpus: 1,", "vcpus: one,")
    assert "Nothing can be applied: 1 error" in diff(CATALOG, broken, status=1).out
    result = as_json(broken, CATALOG)
    assert changes(result) == [("create", "flavor", "small")] and has_note(result, "invalid-field at old/catalog.yaml")
    private = CATALOG.replace("small: {", "small: {projects: [ml], ")
    assert "turns-public" in [found["rule"] for found in as_json(private, CATALOG, status=1)["findings"]]


def test_a_strangers_text_stays_inside_code(diff):
    text = r'"``` # @everyone [x](http://example.org)"'
    new = CATALOG.replace("small: {", f"small: {{description: {text}, ").replace("[g1, g2]", '["g[1-400]"]')
    comment = diff(CATALOG, new, "--format", "markdown").out
    before, block, after = comment.split("````")
    assert "@everyone" in block and "@everyone" not in before + after
    assert "providers g[10-99], g[100-400], g[3-9]" in block and block.count("provider") == 1


@pytest.fixture
def repository(tmp_path, monkeypatch):
    commit(tmp_path, {"regions/one/catalog.yaml": "version: 1\n" + CATALOG})
    commit(tmp_path, {"regions/one/catalog.yaml": "version: 1\n" + CATALOG.replace("small", "tiny")})
    monkeypatch.chdir(tmp_path / "regions")
    return tmp_path


def test_a_path_after_a_revision_means_what_it_does_to_git(repository):
    for old in ("HEAD~:regions/one", "HEAD~:./one/catalog.yaml", "HEAD~:../regions/one/", "HEAD^{/:?change}~:./one"):
        assert "1 to create, 1 to delete" in flavorctl("diff", old, "HEAD:regions/one").out
    result = flavorctl("diff", "HEAD:one", "one", "--format", "json").json
    assert {change["action"] for change in result["changes"] if change["kind"] == "flavor"} == {"create"}
    assert has_note(result, "OLD has no catalog")


def test_no_file_of_the_work_tree_can_stand_in_for_a_revision(repository):
    (repository / "regions/HEAD~:regions").symlink_to(".")
    assert "1 to delete" in flavorctl("diff", "HEAD~:regions/one", "one").out
    assert "no changes" in flavorctl("diff", "./HEAD~:regions/one", "one").out


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("one", "HEAD:one", "there is no catalog at HEAD:one"),
        ("two", "one", "two does not exist"),
        ("HEAD", "one", "write HEAD:PATH"),
        ("mian:regions/one", "one", "has no commit mian"),
        ("--help:regions/one", "one", "has no commit --help"),
        (":regions/one", "one", "has no revision"),
        ("HEAD:../../one", "one", "outside the repository"),
    ],
)
def test_bad_arguments(repository, old, new, message):
    assert message in flavorctl("diff", "--", old, new, status=1).err
