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
        ("one two at ... three\n", True),
        ("one\nthree\n", False),
        ("...\ntwo\n", False),
        ("three\n...\none\n", False),
    ],
)
def test_only_dots_and_what_varies_may_differ(shown, is_right):
    assert transcripts.is_shown("one\ntwo at 127.0.0.1:43419\nthree\n", shown) == is_right


def test_a_command_whose_output_is_not_shown_must_succeed(tmp_path):
    [result] = follow(tmp_path, "```console\n$ false\n```\n")
    with pytest.raises(AssertionError, match="exited with 1"):
        transcripts.check(result)


def test_edits_are_made_and_questions_answered(tmp_path):
    (tmp_path / "a.yaml").write_text("a: 1\nb: 2\n")
    command = '$ read -p "Go on? [y/N]: " answer; cat a.yaml'
    [result] = follow(tmp_path, f"```diff\n a: 1\n-b: 2\n+b: 3\n```\n```console\n{command}\n```\n")
    assert result.output == "Go on? [y/N]: y\na: 1\nb: 3\n"
