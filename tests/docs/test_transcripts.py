"""The comparison that keeps the manual true notices what it should."""

import os

import pytest

from tests.docs import transcripts


def follow(tmp_path, text):
    (tmp_path / "page.md").write_text(text)
    return list(transcripts.follow(tmp_path / "page.md", tmp_path, dict(os.environ)))


@pytest.mark.parametrize(
    ("shown", "is_right"),
    [
        ("one\ntwo at 127.0.0.1:5000\nthree\n", True),
        ("one\n...\nthree\n", True),
        ("...\none\n\ntwo at ...\n...\n", True),
        ("one two at ... three\n", False),
        ("one\n  two at ...\nthree\n", False),
        ("...\nree\n", False),
        ("one...\nthree\n", False),
        ("", False),
        ("one\nthree\n", False),
        ("...\ntwo\n", False),
        ("three\n...\none\n", False),
    ],
)
def test_only_dots_and_what_varies_may_differ(shown, is_right):
    assert transcripts.is_shown("one\ntwo at 127.0.0.1:43419\nthree\n", shown) == is_right


def test_dots_may_not_hide_a_warning(tmp_path):
    command = "$ echo warning: mind this; echo done"
    hidden, shown = follow(tmp_path, f"```console\n{command}\n...\ndone\n{command}\nwarning: ...\n...\n```\n")
    transcripts.check(shown)
    with pytest.raises(AssertionError, match="mind this"):
        transcripts.check(hidden)


def test_files_are_written_and_edited_and_questions_answered(tmp_path):
    new_file, edit = "```yaml\n# a.yaml\na: 1\nb: 2\n```\n", "```diff\n a: 1\n-b: 2\n+b: 3\n```\n"
    command = '$ read -p "Go on? [y/N]: " answer; cat a.yaml'
    [result] = follow(tmp_path, f"{new_file}{edit}```console\n{command}\n```\n")
    assert result.output == "Go on? [y/N]: y\n# a.yaml\na: 1\nb: 3\n"
