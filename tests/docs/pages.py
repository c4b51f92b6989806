"""Find the pages of the manual, and the examples in them."""

import re
import shlex

from tests.driver import REPOSITORY

PAGES = sorted([*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/**/*.md")])


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def commands(page):
    lines = [line for block in blocks(page, "sh") for line in block.replace("\\\n", " ").splitlines()]
    found = [re.search(r"(?:^|\| )flavorctl ((?:(?! [>|] ).)*)", line) for line in lines]
    return [shlex.split(match[1], comments=True) for match in found if match]
