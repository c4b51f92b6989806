"""How a command's help is laid out."""

import re

from tests.driver import flavorctl


def test_the_options_for_connecting_stand_apart_from_a_commands_own():
    _, own, connecting, examples = re.split(
        r"^(?:Options|Options for connecting|Examples):\n", flavorctl("check", "--help").out, flags=re.MULTILINE
    )
    assert "--strict" in own and "--os-region-name" not in own
    assert "--os-region-name" in connecting and "--strict" not in connecting
    assert "  flavorctl check catalog\n" in examples


def test_an_argument_is_not_listed_as_an_option():
    options = flavorctl("diff", "--help").out.partition("Options:\n")[2].partition("\n\n")[0]
    assert re.findall(r"^  (\S)", options, re.MULTILINE) == ["-"] * 5
