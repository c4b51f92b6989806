"""A family expands to what the longhand says, and its faults are reported once, where they are written."""

import json
import random

import pytest

from flavorctl.catalog import families
from flavorctl.catalog.load import load_catalog
from tests.driver import catalog_of, errors, flavorctl, lint, write_catalog

HOSTS = """
    cloud: {scheduler: {enabled_filters: [ComputeFilter, ServerGroupAntiAffinityFilter, ServerGroupAffinityFilter,
      NUMATopologyFilter]}}
    node_classes:
      general: {hosts: ["gen-[1-2]"], hardware: {vcpus: 16, ram: 256GiB, disk: 2000, numa_cells: 2}}
      tiny: {hosts: [tiny-1], hardware: {vcpus: 2, ram: 1GiB, disk: 2000, numa_cells: 2}}
"""


def family(defaults="", small="", large="", variants='"": {}, .a: {}, .b: {}'):
    """The size small is on line 13, large on line 14, and the variants on line 15."""
    return f"""
    families:
      m1:
        node_class: general
        disk: 40
        {defaults}
        sizes:
          small: {{vcpus: 2, ram: 4GiB, {small}}}
          large: {{vcpus: 4, ram: 8GiB, {large}}}
        variants: {{{variants}}}
    """


def only_error(folder, *parts):
    (found,) = errors(lint(write_catalog(folder, HOSTS, *parts)))
    return found


def random_fields(rng):
    choices = {
        "vcpus": rng.randint(1, 8),
        "ram": 512 * rng.randint(1, 8),
        "disk": rng.randint(1, 99),
        "description": rng.choice(["fast", "cheap", None]),
        "node_class": rng.choice(["one", "two", [], ["one", "two"]]),
        "projects": rng.sample(["web", "ml", "ops"], rng.randint(0, 2)),
        "retired": rng.random() < 0.3,
        "extra_specs": {f"site:{key}": str(rng.randint(1, 3)) for key in rng.sample("abc", rng.randint(0, 2))},
    }
    return {name: value for name, value in choices.items() if rng.random() < 0.35}


@pytest.mark.parametrize("seed", range(60))
def test_families_and_overrides_expand_to_what_the_longhand_says(tmp_path, seed):
    rng = random.Random(seed)
    profiles = {f"p{n}": random_fields(rng) for n in range(4)}
    written, longhand, overrides = {}, {}, {}

    def part(*profile_names):
        return random_fields(rng) | {"profiles": rng.sample(profile_names, rng.randint(0, len(profile_names)))}

    for name in ("m1", "r1"):
        defaults = {"vcpus": 1, "ram": 512} | part("p0", "p1")
        sizes = {size: part("p2") for size in rng.sample(["s", "l", "010", "yes"], rng.randint(1, 4))}
        variants = {variant: part("p3") for variant in rng.sample(["", ".a", "-b"], rng.randint(0, 3))}
        written[name] = defaults | {"name": "{size}_{family}{variant}", "sizes": sizes, "variants": variants}
        for size in sizes:
            for variant in variants or [""]:
                flavor_name, flavor = f"{size}_{name}{variant}", {}
                layers = [defaults, sizes[size], variants.get(variant, {})]
                if rng.random() < 0.3:
                    layers.append(overrides.setdefault(flavor_name, random_fields(rng)))
                for layer in layers:
                    for fields in (*(profiles[each] for each in layer.get("profiles", ())), layer):
                        specs = flavor.get("extra_specs", {}) | fields.get("extra_specs", {})
                        flavor |= fields | {"extra_specs": specs, "profiles": []}
                longhand[flavor_name] = flavor

    def loaded(**sections):
        common = {"version": 1, "node_classes": {"one": {}, "two": {}}, "profiles": profiles}
        (tmp_path / "catalog.yaml").write_text(json.dumps(common | sections))
        catalog = load_catalog(tmp_path)
        assert not catalog.findings
        return {n: (d.flavor, d.projects, d.node_classes, d.retired) for n, d in catalog.flavors.items()}

    assert loaded(families=written, overrides={"flavors": overrides}) == loaded(flavors=longhand)


def test_a_profile_that_a_variant_repeats_does_not_undo_the_size(tmp_path):
    profiles = "profiles: {base: {ram: 1GiB}, windows: {disk: 60}}"
    text = family("profiles: [base]", variants=".win: {profiles: [base, windows]}")
    flavor = catalog_of(tmp_path, HOSTS, profiles, text).flavors["m1.large.win"].flavor
    assert (flavor.ram, flavor.disk) == (8192, 60)


def test_one_size_is_retired_alone_and_a_variant_may_take_some_sizes(tmp_path):
    catalog = catalog_of(tmp_path, HOSTS, family(small="retired: true", variants='"": {}, .a: {sizes: [large]}'))
    retired = {name: (declared.retired, declared.flavor.public) for name, declared in catalog.flavors.items()}
    assert retired == {"m1.small": (True, False), "m1.large": (False, True), "m1.large.a": (False, True)}


def test_ids_and_descriptions_take_the_placeholders_in_a_family_only(tmp_path):
    text = family('id: "{family}-{size}"', small='description: "{size} {other}"', variants="")
    flavors = catalog_of(tmp_path, HOSTS, text, 'flavors: {x: {vcpus: 1, ram: 1, description: "{size}"}}').flavors
    assert (flavors["m1.small"].flavor.id, flavors["m1.small"].flavor.description) == ("m1-small", "small {other}")
    assert flavors["x"].flavor.description == "{size}"


@pytest.mark.parametrize(
    ("text", "rule", "marked"),
    [
        (family('extra_specs: {"hw:cpu_polcy": shared}'), "misspelt-key", '"hw:cpu_polcy"'),
        (family(large='extra_specs: {"hw:cpu_polcy": shared}'), "misspelt-key", '"hw:cpu_polcy"'),
        (family(variants='"": {}, .a: {node_class: generl}'), "undefined-name", "generl"),
        (family(variants='"": {}, .a: {sizes: [lagre]}'), "undefined-name", "lagre"),
        (family(variants='"": {}, .a: {node_class: tiny}'), "no-host", ".a"),
        (family(large="ephemeral: 9000"), "no-host", "large"),
        (family('extra_specs: {"hw:numa_nodes": 2}').replace("vcpus: 4", "vcpus: 3"), "numa-layout", "large"),
        (family().replace("vcpus: 4, ", ""), "missing-field", "large"),
        (family().replace("vcpus: 4, ", "").replace("vcpus: 2, ", ""), "missing-field", "m1"),
        (family() + "policy: {name_pattern: '.*[^b]'}", "name-pattern", ".b"),
        (family('name: "m1.{size}"'), "duplicate-name", ".a"),
        (family('name: "m1.{szie}{variant}"'), "invalid-field", '"m1.{szie}'),
        (family(variants="~: {}, .a: {}"), "invalid-field", "~"),
        (family("id: fixed"), "name-collision", "fixed"),
        (family('name: "m1.{size}{variant} "'), "invalid-name", "m1"),
        (family(variants='"": {}, ".a ": {}'), "invalid-name", '".a "'),
        (family("name: {size}"), "invalid-field", "name"),
        (family(variants='"": '), "invalid-field", '""'),
        (family() + "flavors: {m1.large.a: {vcpus: 1, ram: 1, disk: 1}}", "duplicate-name", "m1.large.a"),
    ],
)
def test_a_fault_is_reported_once_on_the_line_that_causes_it(tmp_path, text, rule, marked):
    found = only_error(tmp_path, text)
    assert found["rule"] == rule
    assert found["source"][found["column"] - 1 :].startswith(marked)


def test_a_size_can_ignore_a_rule_without_moving_the_finding_of_the_others(tmp_path):
    text = family('extra_specs: {"hw:cpu_polcy": shared}', small="ignore: [misspelt-key]")
    found = only_error(tmp_path, text)
    assert "hw:cpu_polcy" in found["source"]
    assert "m1.small" not in found["message"]


def test_too_many_flavors_are_refused_before_any_is_built(tmp_path, monkeypatch):
    names = {str(number): {} for number in range(1000)}
    monkeypatch.setattr(families, "_members", lambda *_: pytest.fail("a family was expanded"))
    found = only_error(tmp_path, "families: " + json.dumps({"m1": {"sizes": names, "variants": names}}))
    assert (found["rule"], "1,000,000 flavors" in found["message"]) == ("limit-exceeded", True)


def test_lint_fix_edits_the_family(tmp_path):
    text = family('extra_specs: {"hw:cpu_polcy": shared}  # all', variants='.a: {extra_specs: {"hw:numa_node": 1}}')
    before = write_catalog(tmp_path, HOSTS, text).read_text()
    flavorctl("lint", tmp_path, "--fix")
    expected = before.replace("hw:cpu_polcy", "hw:cpu_policy").replace("hw:numa_node", "hw:numa_nodes")
    assert (tmp_path / "catalog.yaml").read_text() == expected


@pytest.mark.parametrize("variants", ['"": {}, .a: {}', '"": {}, .a: {extra_specs: {PIN: c}}'])
@pytest.mark.parametrize("large", ["", "extra_specs: {PIN: b}"])
def test_migrate_edits_the_family(tmp_path, large, variants):
    aggregates = {name: {"hosts": [name], "metadata": {"tier": name}} for name in "abc"}
    text = family("extra_specs: {PIN: a}", large=large, variants=variants).replace("node_class: general", "")
    pin = "aggregate_instance_extra_specs:tier"
    path = write_catalog(tmp_path, f"aggregates: {json.dumps(aggregates)}", text.replace("PIN", f'"{pin}"'))
    tiers = {name: each.flavor.extra_specs[pin] for name, each in load_catalog(path).flavors.items()}
    for stage in ("expand", "contract"):
        flavorctl("migrate", path, "--to", "traits", "--stage", stage)
    after = load_catalog(path)
    assert not after.tree.entries("flavors")
    assert {name: each.flavor.extra_specs for name, each in after.flavors.items()} == {
        name: {f"trait:CUSTOM_AGG_TIER_{tier.upper()}": "required"} for name, tier in tiers.items()
    }
