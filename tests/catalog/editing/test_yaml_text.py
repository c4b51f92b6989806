import pytest
import yaml

from flavorctl.catalog.document import parse
from flavorctl.catalog.editing.yaml_text import WIDTH, Block, commented, document
from tests.builders.clouds_to_adopt import AWKWARD


@pytest.mark.parametrize("text", [*AWKWARD, ""], ids=lambda text: ascii(text[:12]))
def test_text_stays_text_in_every_position(text):
    data = {"block": {text: text}, "flow": {"a": {text: [text]}}, "list": [{text: text, "b": "b"}]}
    with_comments = data | {
        "block": commented(Block(data["block"]), text),
        "list": [commented(Block(data["list"][0]), text)],
    }
    written = document(with_comments, text)
    assert yaml.safe_load(written) == data
    assert parse(written, "file")[0].data() == data


def test_what_does_not_fit_a_line_is_broken_up():
    data = {"top": {"short": {"a": [1, 2.5, True, 1e-07]}, "long": [{"names": [f"name{n}" for n in range(40)]}]}}
    written = document(data, "word " * 60)
    assert "  short: {a: [1, 2.5, true, 0.0000001]}\n" in written
    assert max(map(len, written.splitlines())) <= WIDTH
    assert yaml.safe_load(written) == data
