"""Files as people save them, and files that cannot be read."""

import pytest
import yaml

from flavorctl.catalog.document import parse
from flavorctl.catalog.load import load_catalog
from flavorctl.catalog.roots import find_roots
from tests.driver import catalog_of, flavorctl, lint, write_catalog

CLEAN = """\
version: 1
cloud: {release: "2026.2"}
flavors:
  é.small:
    vcpus: 1
    ram: 2GiB
    disk: 20
    extra_specs:
      hw:cpu_polcy: shared
"""


def only(findings):
    assert len(findings) == 1, findings
    return findings[0]


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        b"\xfe\xff" + CLEAN.encode("utf-16-be"),
        CLEAN.replace('"2026.2"', "2026.2").encode(),
        CLEAN.replace('"2026.2"', "hibiscus").encode(),
        CLEAN.replace("2GiB", "2 gib").encode(),
        CLEAN.rstrip().encode(),
        (CLEAN + "aggregates: {}\nquotas: []\npolicy: {}\nunmanaged:\n  flavors: []\ninclude: []\n---\n").encode(),
    ],
)
def test_every_way_of_saving_reads_alike(tmp_path, data):
    path = tmp_path / "catalog.yaml"
    path.write_text(CLEAN)
    expected = load_catalog(path).flavors["é.small"].flavor, lint(path)
    path.write_bytes(data)
    assert (load_catalog(path).flavors["é.small"].flavor, lint(path)) == expected
    found = only([found for found in expected[1] if found["severity"] == "error"])
    assert (found["line"], found["column"], found["source"]) == (9, 7, "      hw:cpu_polcy: shared")


def test_spec_values_are_the_text_as_typed(tmp_path):
    typed = ["true", "yes", "010", "1.10", "0x1F", "null", "~", "1e3", "2026-12-25", "1:30"]
    specs = "".join(f"      x:k{n}: {value}\n" for n, value in enumerate(typed))
    catalog = catalog_of(
        tmp_path, f"flavors:\n  1.10:\n    id: 007\n    vcpus: 1\n    ram: 1\n    extra_specs:\n{specs}"
    )
    flavor = catalog.flavors["1.10"].flavor
    assert (flavor.id, list(flavor.extra_specs.values())) == ("007", typed)


def test_anchors_and_merge_keys(tmp_path):
    catalog = catalog_of(
        tmp_path,
        """
        x-base: &base {vcpus: 1, ram: 512, disk: 5}
        x-big: &big {vcpus: 8, ram: 1024}
        flavors:
          a: *base
          b: {ram: 4096, <<: [*big, *base]}
        """,
    )
    assert [(d.flavor.vcpus, d.flavor.ram, d.flavor.disk) for d in catalog.flavors.values()] == [
        (1, 512, 5),
        (8, 4096, 5),
    ]


@pytest.mark.parametrize(
    ("text", "rule", "line", "words"),
    [
        ("flavors:\n\ta: {vcpus: 1}", "yaml-syntax", 3, "tab"),
        ("flavors:\n  a: {vcpus: 1, ram: 1, disk: 1}\n  a: {vcpus: 2, ram: 1}", "duplicate-key", 4, "twice"),
        ("flavors:\n  a:\n    <<: {vcpus: 1, disk: 1}\n    <<: {vcpus: 2, ram: 1}", "duplicate-key", 5, "<<: [*one"),
        ("unmanaged: {flavors: [*tmp]}", "yaml-syntax", 2, "quote"),
        ("flavors:\n\xa0\xa0a: {vcpus: 1}", "yaml-syntax", 3, "no-break space"),
        ("cloud: {release:\xa0zed}", "yaml-syntax", 2, "no-break space"),
        ("flavors:\n  a:\n    vcpus:\xa01", "yaml-syntax", 4, "no-break space"),
        ("flavors:\n  a:\n    vcpus\xa0:\xa01", "yaml-syntax", 4, "no-break space"),
        ("flavors:\n  a:\n    description: x\n    ram:\xa01\n    disk: 1", "yaml-syntax", 5, "no-break space"),
        ("x-a:\n  -\xa0b", "yaml-syntax", 3, "no-break space"),
        ("flavors:\n```", "yaml-syntax", 3, "Markdown"),
        ("x-a: &a [*a]", "yaml-syntax", 2, "anchor"),
        ("x-a: !vault abc", "yaml-syntax", 2, "tag"),
        ("x-a: 'b\x07'", "yaml-syntax", 2, "character"),
        ("---\nflavors: {}", "yaml-syntax", 3, "second YAML document"),
        ("x-a: " + "[" * 40 + "]" * 40, "limit-exceeded", 2, "32 levels"),
        ("x-a:\n" + "- " * 100_000, "limit-exceeded", 3, "32 levels"),
        ("aggregates: {a: {hosts: ['h[1-999999999999]']}}", "limit-exceeded", 2, "100,000"),
        ("aggregates: {a: {hosts: ['h[1-999]x[1-999]']}}", "limit-exceeded", 2, "100,000"),
        ("aggregates: {a: {hosts: ['h[3-1]']}}", "invalid-field", 2, "backwards"),
        ("aggregates:\n  a:\n    hosts: ['h1, h2']", "invalid-field", 4, "an entry of its own"),
        ("aggregates: {a: {hosts: [h1 - h2]}}", "invalid-field", 2, "gen-[01-03]"),
        ("aggregates: {a: {hosts: ['h[1-2],h5']}}", "invalid-field", 2, "cannot have ','"),
        ("aggregates: {a: {hosts: [h1..h2]}}", "invalid-field", 2, "cannot have '..'"),
        ("aggregates: {a: {hosts: [gen-*]}}", "invalid-field", 2, "cannot have '*'"),
        ("aggregates:\n  a:\n    hosts:", "invalid-field", 4, "[]"),
        ("cloud: {release: 2026.20}", "invalid-field", 2, "2026.2"),
        ("include: [missing/]", "bad-include", 2, "does not exist"),
        ("include: [catalog.yaml]", "bad-include", 2, "cycle"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_file_gets_one_clear_finding(tmp_path, text, rule, line, words):
    found = only(lint(write_catalog(tmp_path, text)))
    assert (found["rule"], found["line"]) == (rule, line)
    assert words in found["message"] + found["suggestion"]


@pytest.mark.parametrize(
    "merges", ["<<: *a, <<: *b", "<<: [*a, *b]", "k: own, <<: *b, <<: *a", "<<: *c, <<: [*b, *a], <<: {<<: *a, <<: *b}"]
)
def test_another_tools_file_is_merged_as_pyyaml_merges_it(merges):
    text = f"a: &a {{k: a, l: a}}\nb: &b {{k: b, l: b, m: b}}\nc: &c {{k: c, n: c}}\nmerged: {{{merges}}}\n"
    tree, findings = parse(text, "vars.yml", foreign=True)
    merged = tree.value[0].entries("merged")
    kept_by_every_version = {key: item.value for key, item in merged.items() if not item.from_earlier_merge}
    assert yaml.safe_load(text)["merged"] in (kept_by_every_version, tree.value[0].get("merged"))
    assert bool(findings) == (merges.count("<<") > 1)


def test_alias_expansion_is_limited(tmp_path):
    lines = ["x-0: &a0 [a, a, a, a, a, a, a, a, a]"]
    lines += [f"x-{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12)]
    assert "aliases expand" in only(lint(write_catalog(tmp_path, "\n".join(lines))))["message"]


@pytest.mark.parametrize(
    ("data", "words"), [(b"#" * (2**24 + 1), "16 MiB"), (b"version: 1\n# caf\xe9\n", "line 2")], ids=len
)
def test_what_is_not_a_text_of_a_sane_size_is_refused(tmp_path, data, words):
    (tmp_path / "catalog.yaml").write_bytes(data)
    assert words in flavorctl("lint", tmp_path, status=1).err


def test_a_newer_version_is_named(tmp_path):
    (tmp_path / "catalog.yaml").write_text("version: 2\n")
    assert "upgrade flavorctl" in only(lint(tmp_path))["suggestion"]


@pytest.fixture
def regions(tmp_path):
    for name in ("one", "two", "common/more"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "common/a.yaml").write_text("flavors: {a: {vcpus: 1, ram: 1, disk: 1}}\nunmanaged: {flavors: [x]}\n")
    (tmp_path / "common/more/b.yml").write_text("include: [../a.yaml]\nflavors: {b: {vcpus: 1, ram: 1, disk: 1}}\n")
    write_catalog(tmp_path / "one", "include: [../common]\nunmanaged: {flavors: [y]}")
    write_catalog(tmp_path / "two", "include: [../common/a.yaml, .]")
    return tmp_path


def test_includes_take_folders_and_each_file_once(regions):
    catalog = load_catalog(regions / "one")
    assert (catalog.findings, set(catalog.flavors), catalog.unmanaged.flavors) == ((), {"a", "b"}, ("y", "x"))


def test_a_name_defined_twice_shows_both_places(regions):
    (regions / "two/own.yaml").write_text("\nflavors: {a: {vcpus: 2, ram: 1}}\n")
    found = only(load_catalog(regions / "two").findings)
    assert (found.rule, found.location.file, found.location.line) == (
        "duplicate-name",
        str(regions / "two/own.yaml"),
        2,
    )
    assert found.related[0][1].file == str(regions / "common/a.yaml")


def test_an_included_file_stands_for_its_catalogs_in_lint_only(regions):
    roots = find_roots([regions / "common/a.yaml", regions / "common/more/b.yml"])
    assert [root.parent.name for root in roots] == ["one", "two"]
    for command in ("plan", "apply", "render", "matrix"):
        assert "not-a-root" in flavorctl(command, regions / "common/a.yaml", status=1).text


def test_a_longer_include_cycle_is_spelt_out(tmp_path):
    (tmp_path / "a.yaml").write_text("include: [b.yaml]\n")
    (tmp_path / "b.yaml").write_text("include: [a.yaml]\n")
    assert "a.yaml -> b.yaml -> a.yaml" in only(lint(write_catalog(tmp_path, "include: [a.yaml]")))["message"]


def test_a_linked_folder_is_included_and_a_link_to_itself_is_named(tmp_path):
    for folder in ("site/parts", "common"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "common/flavors.yaml").write_text("flavors: {a: {vcpus: 1, ram: 1, disk: 1}}")
    (tmp_path / "site/parts/common").symlink_to("../../common")
    (tmp_path / "site/parts/again").symlink_to(".")
    assert list(catalog_of(tmp_path / "site", "include: [parts]").flavors) == ["a"]
    (tmp_path / "site/parts/loop.yaml").symlink_to("loop.yaml")
    assert "loop.yaml" in only(lint(tmp_path / "site"))["message"]


@pytest.mark.parametrize(
    ("node_class", "words"),
    [
        ("{hosts: ['h[1-9999]'], resource_class: gold, hardware: {nodes: 10000}}", "past the limit"),
        ("{hosts: ['h[1-9999]" + "x" * 300 + "']}", "longer than"),
    ],
    ids=["nodes", "name"],
)
def test_ranges_cannot_multiply_into_more_than_memory_holds(tmp_path, node_class, words):
    assert words in only(lint(write_catalog(tmp_path, f"node_classes: {{c: {node_class}}}")))["message"]


def test_only_the_first_undefined_names_are_compared_with_every_known_one(tmp_path):
    flavors = ", ".join(f"f{n}: {{profiles: [profil{n}]}}" for n in range(30))
    findings = lint(write_catalog(tmp_path, "profiles: {profile: {}}", f"flavors: {{{flavors}}}"))
    assert (len(findings), sum("did you mean" in found["suggestion"] for found in findings)) == (30, 20)


@pytest.mark.parametrize("form", ["{}", "'{}'", "|\n      {}", ">-\n      Petit\n      {}", "\n      {}"])
def test_no_break_spaces_round_a_colon_in_a_description_are_text(tmp_path, form):
    french = "Usage\xa0:\xa0bases de données"
    text = f"flavors:\n  a:\n    description: {form.format(french)}\n    vcpus: 1\n    ram: 512\n    disk: 1"
    catalog = load_catalog(write_catalog(tmp_path, text))
    assert catalog.findings == ()
    assert french in catalog.flavors["a"].flavor.description
