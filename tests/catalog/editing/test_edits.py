import copy
import json
import random
import re

import pytest

from flavorctl.catalog.document import parse
from flavorctl.catalog.editing import splices
from flavorctl.catalog.editing.edits import Add, AddBeside, Remove, Replace, apply_edits
from flavorctl.errors import RefusedError


def tree(text):
    root, findings = parse(text, "f.yaml")
    assert not findings, (text, findings)
    return root


def at(text, *path):
    item = tree(text)
    for step in path:
        item = item.value[step]
    return item


def replace(*path, to):
    return lambda text: Replace(at(text, *path).location, to)


def rename(*path, to):
    return lambda text: Replace(at(text, *path).key_location, to)


def add(*path, key=None, value):
    return lambda text: Add(at(text, *path).location, key, value)


def beside(*path, key, value):
    return lambda text: AddBeside(at(text, *path).key_location, key, value)


def remove(*path):
    return lambda text: Remove(at(text, *path).key_location, element=isinstance(path[-1], int))


CASES = [
    ("a: x  # why\n", [replace("a", to="y")], "a: y  # why\n"),
    ("a: 'x'\nb: \"x\"", [replace("a", to="it's"), replace("b", to='"')], "a: 'it''s'\nb: \"\\\"\""),
    ("a: x\nb: x\nc: x\n", [replace("a", to=">= 5"), replace("b", to="null"), replace("c", to="")],
     'a: ">= 5"\nb: "null"\nc: ""\n'),
    ("a: &v !!str x\nb: *v\n", [replace("a", to="y"), replace("b", to="y")], "a: &v !!str y\nb: *v\n"),
    ("a:\nb: 1\n", [replace("a", to="y")], "a: y\nb: 1\n"),
    ("a: >\n  x\n\nb: 1\n", [replace("a", to="y")], 'a: "y"\n\nb: 1\n'),
    ("é😀: {ü: 1, 'k': 2}\n", [rename("é😀", "k", to="hw:k")], "é😀: {ü: 1, 'hw:k': 2}\n"),
    ('{"a": 1, "b": 2}', [replace("a", to="1GB"), replace("b", to="3")], '{"a": "1GB", "b": 3}'),
    ("a:\n  b: 1  # c\n  # d\ne: 2\n", [add("a", key="k", value="v")], "a:\n  b: 1  # c\n  k: v\n  # d\ne: 2\n"),
    ("a:\r\n    b: 1", [add(key="s", value={"k": ("x", "y")})], "a:\r\n    b: 1\r\ns:\r\n    k: [x, y]"),
    ("a:\n  b: 1\n", [add(key="o", value=False), add("a", key="i", value="2")], "a:\n  b: 1\n  i: 2\no: false\n"),
    ("a: |\n  x\nb: 1\n", [beside("a", key="k", value="v")], "a: |\n  x\nk: v\nb: 1\n"),
    ("a: >-  # why\n  x # y\nb: 1\n", [replace("a", to="y")], 'a: "y"  # why\nb: 1\n'),
    ("a: &v  # why\n  x\n", [replace("a", to="y")], "a: &v  # why\n  y\n"),
    ("m:\n  a:  # one\n    # two\n    x  # three\n  b: 1\n", [remove("m", "a")],
     "m:\n  # one\n  # two\n  # three\n  b: 1\n"),
    ("m:\n  a: |  # why\n    # text\nb: 1\n", [remove("m", "a")], "m: {}\n  # why\nb: 1\n"),
    ("m: {a:  # why\n    x, b: 1}\n", [remove("m", "a")], "m: { # why\n    b: 1}\n"),
    ("a: {}\nb: &l []\n", [add("a", key="k", value="v"), add("b", value="x")], "a: {k: v}\nb: &l [x]\n"),
    ("a:\n- x\n- y\n", [add("a", value="z")], "a:\n- x\n- y\n- z\n"),
    ("- a: 1\n  b: 2\n", [beside(0, "a", key="k", value="v")], "- a: 1\n  k: v\n  b: 2\n"),
    ("a: {'b': 'x', c: 1}\n", [beside("a", "b", key="n", value="v")], "a: {'b': 'x', 'n': 'v', c: 1}\n"),
    ('{\n  "a": 1  # c\n}\n', [add(key="n", value="v")], '{\n  "a": 1,  # c\n  "n": "v"\n}\n'),
    ("a: 1\nb: 2  # why\nc: 3", [remove("b"), remove("c")], "a: 1\n# why"),
    ("a: &m\n  b: 1\nc: *m\n", [remove("c", "b")], "a: &m {}\nc: *m\n"),
    ("a:\n- x\nb: 1\n", [remove("a", 0)], "a: []\nb: 1\n"),
    ("a: {b: 1, c: 2, d: 3}\n", [remove("a", "b")], "a: {c: 2, d: 3}\n"),
    ("a: {b: 1, c: 2, d: 3}\n", [remove("a", "c"), remove("a", "d")], "a: {b: 1}\n"),
    ('{\n  "a": 1,\n  "b": 2\n}\n', [remove("b")], '{\n  "a": 1\n}\n'),
]  # fmt: skip


@pytest.mark.parametrize(("text", "edits", "expected"), CASES)
def test_only_the_edited_place_changes(text, edits, expected):
    assert apply_edits(text, [edit(text) for edit in edits], "f.yaml") == expected


@pytest.mark.parametrize(
    ("text", "edits"),
    [
        ("a: |\n  x", [add(key="n", value="v")]),  # a's value would gain a line break
        ("a: &v x\nb: *v\n", [replace("a", to="y"), replace("b", to="z")]),
        ("? a\n: 1\n", [add(key="n", value="v")]),
    ],
)
def test_an_edit_that_would_change_more_is_refused(text, edits):
    with pytest.raises(RefusedError, match=r"f\.yaml"):
        apply_edits(text, [edit(text) for edit in edits], "f.yaml")


def test_an_edit_that_would_lose_a_comment_is_refused(monkeypatch):
    text = "a: x  # why\n"
    monkeypatch.setattr(splices, "replace_scalar", lambda layout, node, new: splices.Splice(node.start, len(text), new))
    with pytest.raises(RefusedError, match=r"f\.yaml"):
        apply_edits(text, [replace("a", to="y")(text)], "f.yaml")


WORDS = ["a", "hw:x", "é", "😀 x", "<or> a", "1.10", "true", "it's", 'q"', "a, b", "# no", "x: y", "-", "*"]


def random_data(rng, depth=0):
    if depth and (depth > 2 or rng.random() < 0.4):
        return rng.choice(WORDS)
    values = [random_data(rng, depth + 1) for _ in range(rng.randint(not depth, 3))]
    return values if depth and rng.random() < 0.3 else dict(zip(rng.sample(WORDS, len(values)), values, strict=True))


class Writer:
    """Writes data in a mixture of YAML's styles, with numbered comments and anchors."""

    def __init__(self, rng):
        self.rng, self.step, self.number = rng, rng.choice([2, 3, 4]), 0

    def sometimes(self, text):
        self.number += 1
        return text.format(self.number) if self.rng.random() < 0.25 else ""

    def scalar(self, text):
        plain = [text] * 3 if re.fullmatch(r"\w[\w:.']*", text) else []
        return self.rng.choice([*plain, json.dumps(text, ensure_ascii=False), "'" + text.replace("'", "''") + "'"])

    def gap(self, indent):
        """Sometimes a comment, after which the value stands on the next line."""
        return self.sometimes(" # ç{}.\n" + " " * (indent + 2))

    def flow(self, data, indent):
        if isinstance(data, str):
            return self.sometimes("&n{} " + self.gap(indent)) + self.scalar(data)
        pairs = data.items() if isinstance(data, dict) else [(None, value) for value in data]
        parts = [
            (f"{self.scalar(key)}: {self.gap(indent)}" if key else "") + self.flow(value, indent + 2)
            for key, value in pairs
        ]
        opening, closing = "{}" if isinstance(data, dict) else "[]"
        if not parts or self.rng.random() < 0.6:
            return self.sometimes("&n{} ") + opening + ", ".join(parts) + closing
        commas = [","] * (len(parts) - 1) + [self.sometimes(",")]
        lines = [
            f"\n{' ' * (indent + 2)}{p}{c}{self.sometimes('  # ç{}.')}" for p, c in zip(parts, commas, strict=True)
        ]
        return f"{opening}{''.join(lines)}\n{' ' * (indent + 1)}{closing}"

    def block(self, data, indent):
        for key, value in data.items() if isinstance(data, dict) else [(None, value) for value in data]:
            lead = self.sometimes("# ç{}.\n") + " " * indent + (f"{self.scalar(key)}:" if key else "-")
            if isinstance(value, str) and self.rng.random() < 0.15:
                yield f"{lead} {self.rng.choice('>|')}-{self.sometimes('  # ç{}.')}\n{' ' * (indent + 2)}{value}"
            elif isinstance(value, str) or not value or self.rng.random() < 0.3:
                yield f"{lead} {self.gap(indent) if key else ''}{self.flow(value, indent)}{self.sometimes('  # ç{}.')}"
            else:
                yield lead + self.sometimes(" &n{}") + (self.sometimes("  # ç{}.") if key else "")
                flush = key and isinstance(value, list) and self.rng.random() < 0.5
                yield from self.block(value, indent + (0 if flush else self.step))


def random_edits(rng, item, data, rate):
    """Edits all over the tree, each made to `data` as well. Only scalars are removed, so every comment must stay."""
    children = list(item.value.items() if isinstance(data, dict) else enumerate(item.value))
    removing = rng.random() < 0.4
    for key, child in reversed(children):
        if not isinstance(child.value, str):
            yield from random_edits(rng, child, data[key], rate)
        elif removing and rng.random() < 2 * rate:
            del data[key]
            yield Remove(child.key_location, element=isinstance(data, list))
        elif rng.random() < rate:
            data[key] = rng.choice(WORDS)
            yield Replace(child.location, data[key])
        elif isinstance(data, dict) and rng.random() < rate:
            data[f"{key}:renamed"] = data.pop(key)
            yield Replace(child.key_location, f"{key}:renamed")
        if isinstance(data, dict) and not removing and rng.random() < rate:
            data[f"after {key}"] = rng.choice(WORDS)
            yield AddBeside(child.key_location, f"after {key}", data[f"after {key}"])
    if not removing and rng.random() < rate:
        word = rng.choice(WORDS)
        if isinstance(data, dict):
            data["section"] = {"k": {word: [word]}}
            yield Add(item.location, "section", {"k": {word: (word,)}})
        else:
            data.append(word)
            yield Add(item.location, None, word)


@pytest.mark.parametrize("seed", range(8))
def test_random_edits_keep_comments_anchors_and_line_endings(seed):
    rng = random.Random(seed)
    for _ in range(150):
        data, newline = random_data(rng), rng.choice(["\n", "\r\n"])
        text = ("\n".join(Writer(rng).block(data, 0)) + rng.choice(["", "\n"])).replace("\n", newline)
        assert tree(text).data() == data
        meant = copy.deepcopy(data)
        edits = list(random_edits(rng, tree(text), meant, 0.2))
        result = apply_edits(text, edits, "f.yaml")
        assert tree(result).data() == meant, text
        assert re.findall(r"# ç\d+\.", result) == re.findall(r"# ç\d+\.", text)
        if "\n" in text:
            assert set(re.findall(r"\r\n|\r|\n", result)) <= {newline}
        if not any(isinstance(edit, Remove) for edit in edits):
            assert re.findall(r"&n\d+", result) == re.findall(r"&n\d+", text)
            assert result.endswith("\n") == text.endswith("\n")


@pytest.mark.parametrize("seed", range(3))
def test_json_stays_json(seed):
    rng = random.Random(seed)
    for _ in range(100):
        data = random_data(rng)
        text = json.dumps(data, ensure_ascii=False, indent=rng.choice([None, 2, "\t"]))
        result = apply_edits(text, list(random_edits(rng, tree(text), data, 0.2)), "f.json")
        assert json.loads(result) == data, text
