"""What apply logs while its progress bar is on the terminal."""

import json

from flavorctl.cli import output


def test_a_long_line_is_not_wrapped_so_that_it_can_be_pasted(monkeypatch, capsys):
    for name, value in {"COLUMNS": "80", "TERM": "xterm", "FORCE_COLOR": "1"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(output, "_is_terminal", lambda err: True)
    line = json.dumps({f"key {number}": ["a value"] for number in range(30)})
    with output.progress("Applying", 1):
        output.say(line)
    shown = capsys.readouterr().err
    assert line in shown and "Applying" in shown
