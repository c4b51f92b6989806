"""A reader who follows the README, the tutorial or a how-to page on a real cloud sees what the page shows."""

import pytest

from tests.docs import practice, transcripts
from tests.docs.pages import commands
from tests.driver import REPOSITORY, flavorctl


@pytest.mark.parametrize("name", practice.PAGES)
def test_each_command_prints_what_the_page_shows(name, lab, tmp_path):
    folder, environ = practice.prepare(name, lab, tmp_path)
    checked = [transcripts.check(result) for result in transcripts.follow(practice.PAGES[name], folder, environ)]
    assert checked, "the page has no command to try"
    if name == "tutorial":
        assert (folder / "catalog/catalog.yaml").read_text() == practice.catalog_after_tutorial(lab)


def test_the_readme_takes_a_new_user_from_an_empty_folder_to_a_proven_cloud(lab, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lab.create_image("cirros")
    for words in commands(REPOSITORY / "README.md"):
        flavorctl(*words, *["--yes"] * (words[0] in ("apply", "verify")))
    flavorctl("plan", "mycloud", "--check")
    flavor = min(lab.flavors())
    assert all(
        host[:-3] in flavorctl("explain", "mycloud", flavor, "--live").out for host in lab.accepted_hosts(flavor)
    )
    assert lab.servers() == []
