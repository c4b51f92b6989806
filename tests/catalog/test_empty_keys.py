"""A key or an included file with nothing in it is what a deleted line leaves behind, so it never means "none"."""

import pytest

from flavorctl.catalog.load import load_catalog
from flavorctl.catalog.schema import catalog_schema
from tests.driver import REPOSITORY, catalog_of, errors, flavorctl, lint, write_catalog

STORED = REPOSITORY / "tests/stored"


def with_each_key_empty(schema):
    """For every key that the schema has, at any depth: its name, and flow YAML in which that key is left empty."""
    children = dict(schema.get("properties", {}))
    if other := schema.get("additionalProperties"):
        children["some_name"] = other
    for key, child in children.items():
        yield key, f"{{{key}: }}"
        yield from ((name, f"{{{key}: {text}}}") for name, text in with_each_key_empty(child))
    if "items" in schema:
        yield from ((name, f"[{text}]") for name, text in with_each_key_empty(schema["items"]))


def test_every_key_of_the_schema_is_an_error_when_left_empty(tmp_path):
    cases = [(key, text) for key, text in with_each_key_empty(catalog_schema()) if key != "version"]
    assert len(cases) > 150
    for key, text in cases:
        (tmp_path / "catalog.yaml").write_text("{version: 1, " + text[1:])
        messages = [found.message for found in load_catalog(tmp_path).findings if found.severity == "error"]
        expected = (f"{key} is empty", f"{key} has no value", f"flavor {key}: vcpus is missing")
        assert any(message.startswith(expected) for message in messages), text


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("flavors:", "flavors: {}"),
        ("include:", "include: []"),
        ("cloud:\n  scheduler:", "scheduler: {}"),
        ("unmanaged:\n  flavors: ~", "flavors: []"),
        ("flavors:\n  a:\n    vcpus: 1\n    ram: 1\n    projects:", "projects: []"),
        (
            "flavors:\n  a:\n    vcpus: 1\n    ram: 1\n    extra_specs:\n      # hw:cpu_policy: shared",
            "extra_specs: {}",
        ),
        ("flavors:\n  a:\n    vcpus: 1\n    ram: 1\n    description: >-", "description: null"),
        ("aggregates:\n  a:\n    availability_zone:", "availability_zone: null"),
        ("node_classes:\n  a:\n    projects:", "open to every project"),
        ("policy:\n  name_pattern: |", "give it one"),
        ("flavors: {a: {vcpus: 1, ram: 1, node_class: c}}\nnode_classes:\n  c:", "c: {}"),
        ("flavors: {a: {profiles: [p]}}\nprofiles:\n  p:", "p: {}"),
        ("flavors: {a: {vcpus: 1, ram: 1, access_lists: [ml]}}\naccess_lists:\n  ml:", "ml: []"),
    ],
)
def test_it_is_one_error_that_says_what_to_write_and_that_fix_leaves_alone(tmp_path, text, advice):
    path = write_catalog(tmp_path, text)
    before = path.read_text()
    [found] = errors(lint(path, "--fix"))
    assert found["rule"] == "invalid-field" and advice in found["suggestion"]
    assert found["source"] == [line for line in text.split("\n") if "#" not in line][-1]
    assert path.read_text() == before


def test_an_empty_value_can_be_written_out(tmp_path):
    catalog = catalog_of(
        tmp_path,
        """
        node_classes: {c: {}}
        aggregates: {rack: {availability_zone: null, metadata: {}}}
        profiles: {p: {node_class: c, description: Inherited}}
        flavors:
          a: {vcpus: 1, ram: 1, profiles: [p], node_class: [], description: null, projects: [], extra_specs: {}}
        """,
    )
    declared = catalog.flavors["a"]
    assert (declared.node_classes, declared.flavor.description, declared.flavor.public) == ((), None, False)
    assert catalog.aggregates["rack"].availability_zone is None


@pytest.mark.parametrize("text", ["", "\n", "# The flavors\n", "---\n", "x-small: &small {vcpus: 1}\n"])
@pytest.mark.parametrize("include", ["parts", "parts/flavors.yaml"])
def test_an_included_file_that_was_cut_short_prunes_nothing(tmp_path, text, include):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/flavors.yaml").write_text(text)
    path = write_catalog(tmp_path, f"include: [{include}]")
    [found] = errors(lint(path))
    assert found["rule"] == "bad-include" and "flavors.yaml declares nothing" in found["message"]
    plan = ("plan", path, "--prune", "--snapshot", STORED / "snapshot-1.json")
    assert "bad-include" in flavorctl(*plan, status=1).text
    (tmp_path / "parts/flavors.yaml").write_text("{}")
    assert lint(path) == []


@pytest.mark.parametrize("include", ["parts", "."])
def test_an_included_folder_needs_a_file(tmp_path, include):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/README.md").write_text("The flavors")
    [found] = errors(lint(write_catalog(tmp_path, f"include: [{include}]")))
    assert found["rule"] == "bad-include" and "no .yaml or .yml file" in found["message"]
