"""A reader who follows the README, the tutorial or a how-to page on a real cloud sees what the page shows."""

import shutil

import pytest

from tests.docs import practice, practice_cloud, transcripts
from tests.docs.pages import commands
from tests.driver import REPOSITORY, converge, flavorctl


@pytest.mark.parametrize("name", practice.PAGES)
def test_each_command_prints_what_the_page_shows(name, lab, tmp_path):
    folder, environ = practice.prepare(name, lab, tmp_path)
    checked = [transcripts.check(result) for result in transcripts.follow(practice.PAGES[name], folder, environ)]
    assert checked, "the page has no command to try"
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
    flavorctl("verify", tmp_path, "--image", "tiny", "--allow-skipped", "--yes")
    flavor = min(lab.flavors())
    explanation = flavorctl("explain", tmp_path, flavor, "--live").out
    assert all(host[:-3] in explanation for host in lab.accepted_hosts(flavor))
    assert lab.servers() == []
