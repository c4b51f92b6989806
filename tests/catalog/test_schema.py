import jsonschema
import pytest
import yaml

from flavorctl.catalog.schema import catalog_schema
from tests.driver import REPOSITORY, errors, lint, write_catalog


@pytest.mark.parametrize(
    ("field", "rule", "words"),
    [
        ("ephemeral-disk: 1000", "unknown-field", "did you mean ephemeral?"),
        ("is_public: false", "unknown-field", "did you mean public?"),
        ("hw:cpu_policy: dedicated", "unknown-field", "under extra_specs"),
        ("public: public", "invalid-field", "true or false"),
        ("vcpus: 2 2", "invalid-field", "whole number"),
        ("vcpus: 010", "invalid-field", "whole number"),
        ("vcpus: 2.0", "invalid-field", "whole number"),
        ("vcpus: 0", "invalid-field", "minimum"),
        ("swap: 2GB", "invalid-field", "2GiB"),
        ("swap: 1,024", "invalid-field", "1,024"),
        ("ephemeral: 1536MiB", "invalid-field", "whole number of GiB"),
        ("swap: 9999TiB", "invalid-field", "limit"),
        ("node_class:", "invalid-field", "node_class: []"),
        ("node_class: gpus", "undefined-name", "no node class gpus"),
        ("profiles: bsae", "invalid-field", "brackets"),
        ("profiles: [bsae]", "undefined-name", "did you mean base?"),
        ("extra_specs: {x:y: }", "invalid-field", '""'),
        ("extra_specs: {m1.big: {vcpus: 2, ram: 2}}", "invalid-field", "indented under the extra_specs of a"),
    ],
)
def test_a_wrong_field_is_one_error_on_its_line(tmp_path, field, rule, words):
    path = write_catalog(
        tmp_path, f"profiles: {{base: {{vcpus: 1, ram: 1}}}}\nflavors:\n  a:\n    <<: {{profiles: [base]}}\n    {field}"
    )
    [found] = errors(lint(path))
    assert (found["rule"], found["line"]) == (rule, 6)
    assert words in found["message"] + found["suggestion"]


def test_one_run_reports_faults_of_every_kind(tmp_path):
    path = write_catalog(
        tmp_path,
        """
        profiles:
          p: {extra_specs: {"hw:mem_page_size": 1G}}
        flavors:
          a: {vcpus: two, ram: 1, extra_specs: {"hw:cpu_polcy": shared}}
          b: {ram: 1024}
          c: {vcpus: 1, ram: 1024, profiles: [p]}
          d: {vcpus: 1, ram: 1024, profiles: [p]}
        """,
    )
    found = errors(lint(path))
    assert [f["line"] for f in found] == [3, 5, 5, 6]
    assert found[0]["message"].startswith("flavors c, d: ") and found[0]["message"].endswith("(from profile p)")


def test_every_field_has_a_description():
    def undescribed(schema, path):
        for name, part in schema.get("properties", {}).items():
            yield from [f"{path}.{name}"] * ("description" not in part)
            yield from undescribed(part, f"{path}.{name}")
        for part in filter(None, map(schema.get, ("items", "additionalProperties"))):
            yield from undescribed(part, path)

    jsonschema.Draft202012Validator.check_schema(catalog_schema())
    assert list(undescribed(catalog_schema(), "")) == []


@pytest.mark.parametrize("path", sorted(REPOSITORY.glob("catalogs/**/*.yaml")), ids=lambda path: str(path)[-30:])
def test_an_editor_finds_no_fault_with_our_catalogs(path):
    """An editor types scalars as YAML does, not as flavorctl does."""
    schema = yaml.safe_load((REPOSITORY / "schemas/catalog.schema.json").read_text())
    assert list(jsonschema.Draft202012Validator(schema).iter_errors(yaml.safe_load(path.read_text()))) == []
