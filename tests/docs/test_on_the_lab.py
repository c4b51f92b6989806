"""A reader who follows the README, the tutorial or a how-to page on a real cloud sees what the page shows."""

import shutil

import pytest

from flavorctl.catalog.load import load_catalog
from flavorctl.nova.releases import find_release
from tests.docs import practice, practice_cloud, transcripts
from tests.docs.pages import commands
from tests.driver import REPOSITORY, converge, flavorctl
from tests.lab.choice import RELEASE

LAB_NOVA = find_release(RELEASE).nova
# Building the practice cloud takes as long as most pages do. So the pages of a group are followed on one cloud, each in
# a folder of its own. No page changes what a later one in its group looks at.
GROUPS = [
    ("tutorial", "change-a-flavor"),
    ("plan-a-purchase", "drain-a-host", "upgrade-openstack"),
    ("two-regions", "add-gpu-hosts"),
    ("recover-from-a-failed-apply", "show-an-auditor"),
    ("a-boot-failed", "set-up-the-pipeline"),
]
MOVES_BETWEEN_ZONES = "2024.1", "it moves a server to another zone, and an older Nova does not show whether that may be"
OLDEST_RELEASES = {
    "tutorial": (practice.SHOWN_RELEASE, "import adds ratios or a comment on other releases, which moves every line"),
    "a-boot-failed": MOVES_BETWEEN_ZONES,
    "drain-a-host": MOVES_BETWEEN_ZONES,
    "upgrade-openstack": ("2024.1", "it ends on that release"),
}
# Every other command must exit with 0.
EXIT_WITH_1 = {
    "tutorial": ["lint"],
    "plan-a-purchase": ["simulate", "simulate"],
    "set-up-the-pipeline": ["plan"],
    "show-an-auditor": ["check"],
    "two-regions": ["apply"],
    "upgrade-openstack": ["lint"],
}


def runs_to_make():
    """Yield each group without the pages that need a newer release, and a skipped run for each of those."""
    too_new = {name for name, (oldest, _) in OLDEST_RELEASES.items() if find_release(oldest).nova > LAB_NOVA}
    for name in sorted(too_new):
        oldest, reason = OLDEST_RELEASES[name]
        yield pytest.param([name], id=name, marks=pytest.mark.skip(reason=f"the page needs {oldest}: {reason}"))
    for group in GROUPS:
        if names := [name for name in group if name not in too_new]:
            yield pytest.param(names, id="+".join(names))


def test_every_page_is_in_one_group():
    assert sorted(name for group in GROUPS for name in group) == sorted(practice.PAGES)


@pytest.mark.parametrize("names", list(runs_to_make()))
def test_each_command_prints_what_the_page_shows(names, lab, tmp_path):
    for name in names:
        follow_and_check(name, lab, tmp_path)


def follow_and_check(name, lab, home):
    folder, environ = practice.prepare(name, lab, home)
    results = []
    for result in transcripts.follow(practice.PAGES[name], folder, environ):
        transcripts.check(result)
        results.append(result)
    assert results, f"{name} has no command to try"
    failed = [(command.line.split()[1], status) for command, status, _ in results if status]
    assert failed == [(command, 1) for command in EXIT_WITH_1.get(name, [])], name
    if name == "tutorial":
        assert (folder / "catalog/catalog.yaml").read_text() == practice.catalog_after_tutorial(lab)


def test_the_readme_takes_a_new_user_from_an_empty_folder_to_a_proven_cloud(lab, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    practice_cloud.build(lab)
    shutil.copy(REPOSITORY / "tests/lab/scheduler.conf", "nova.conf")
    importing, *others = commands(REPOSITORY / "README.md")
    flavorctl(*importing)
    path = tmp_path / "catalog/catalog.yaml"
    path.write_text(path.read_text() + "  fast: {node_class: nvme, vcpus: 1, ram: 1GiB, disk: 10}\n")
    for words in others:
        flavorctl(*words, *["--yes"] * (words[0] == "apply"))
    flavorctl("plan", "catalog", "--check")
    flavorctl("verify", "catalog", "--image", "cirros", "--flavor", "fast", "--yes")
    assert lab.accepted_hosts("fast") == practice_cloud.POOLS["nvme"]


def test_init_takes_a_new_user_from_an_empty_cloud_to_a_proven_one(lab, tmp_path):
    flavorctl("init", tmp_path, "--live")
    converge(tmp_path)
    # The scheduler is asked about every flavor. Boots are slow, so only the smallest of each class gets them.
    declared = sorted(load_catalog(tmp_path).flavors.values(), key=lambda each: -each.flavor.ram)
    smallest = {each.node_classes: each.flavor.name for each in declared}
    for each in declared:
        assert lab.accepted_hosts(each.flavor.name) == lab.accepted_hosts(smallest[each.node_classes]) != []
    options = [word for name in smallest.values() for word in ("--flavor", name)]
    results = flavorctl("verify", tmp_path, "--image", "tiny", *options, "--yes", "--format", "json").json["results"]
    assert [result["status"] for result in results] == ["passed"] * len(smallest)
    flavor = min(lab.flavors())
    explanation = flavorctl("explain", tmp_path, flavor, "--live").out
    assert all(host[:-3] in explanation for host in lab.accepted_hosts(flavor))
    assert lab.servers() == []
