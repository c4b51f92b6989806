"""The docs' examples run, their links lead somewhere, and the generated pages are current."""

import re
import shutil
from xml.etree import ElementTree

import click
import pytest

from flavorctl.cli.main import main
from tests.docs.generated_pages import GENERATORS
from tests.docs.pages import PAGES, blocks, commands
from tests.docs.picture import plan_output
from tests.docs.transcripts import is_shown
from tests.driver import REPOSITORY, errors, flavorctl, lint

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def needs_no_cloud(words):
    online = {
        "plan",
        "apply",
        "snapshot",
        "verify",
        "audit",
        "import",
        "moves",
        "access",
        "check",
        "--live",
        "--os-cloud",
    }
    return "--snapshot" in words or not online.intersection(words)


@each_page
def test_examples(page, tmp_path, monkeypatch):
    """Every command line must parse. Those that name only our own files, and no cloud, must succeed too."""
    monkeypatch.chdir(tmp_path)
    for folder in ("catalogs", "examples"):
        shutil.copytree(REPOSITORY / folder, folder)
    for block in blocks(page, "yaml"):
        if block.startswith("version: 1"):
            (tmp_path / "example.yaml").write_text(block)
            assert errors(lint("example.yaml")) == [], block
    for name, *rest in commands(page):
        context = click.Context(main, **main.context_settings)
        main.get_command(context, name).make_context(name, list(rest), context)
        files = [word for word in rest if re.search(r"\.(json|ya?ml|conf)$", word)]
        ours = any(word.startswith(("catalogs/", "examples/")) for word in rest) or name in ("keys", "rules")
        if ours and needs_no_cloud([name, *rest]) and all((tmp_path / file).exists() for file in files):
            flavorctl(name, *rest)


@each_page
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


@pytest.mark.parametrize("name", GENERATORS)
def test_the_generated_pages_are_current(name):
    assert (REPOSITORY / "docs" / name).read_text() == GENERATORS[name](), "run make docs"


def test_the_picture_is_current():
    texts = ElementTree.parse(REPOSITORY / "docs/plan.svg").findall(".//{*}g/{*}text")
    output = re.sub(r"\x1b\[[\d;]*m", "", plan_output())
    assert "NO HOST IS LEFT" in output
    assert "".join("".join(text.text or "" for text in texts).split()) == "".join(output.split()), "run make docs"


@pytest.mark.parametrize("block", blocks(REPOSITORY / "CONTRIBUTING.md", "python"), ids=lambda block: block.split()[1])
def test_the_code_that_contributors_are_shown_is_real(block):
    path, _, code = block.removeprefix("# ").partition("\n")
    source, code = (" ".join(text.split()) for text in ((REPOSITORY / path).read_text(), code))
    assert is_shown(source, "...".join(["", *map(str.strip, code.split("...")), ""]))


@each_page
def test_no_page_has_a_private_word(page):
    """A released JSON key and a released rule id have such a word, and stay."""
    text = page.read_text().replace("`cure`", "").replace("zone-knot", "")
    assert re.findall(r"\b(?:cure|mend|slip|shun|knot)(?:s|e?d|ing)?\b", text, re.IGNORECASE) == []
