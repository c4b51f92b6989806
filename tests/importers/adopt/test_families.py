import itertools
import random
import uuid
from dataclasses import replace

import pytest

from flavorctl.importers.adopt import adopt
from flavorctl.importers.source import ImportSource
from tests.builders.clouds_to_adopt import ML, WEB, cloud_of, flavor, imported

SIZES = {"small": 1, "medium": 2, "large": 4, "xlarge": 8}
TIERS = {"bronze": 500, "silver": 1000, "gold": 4000, "platinum": 16000}


def sized(form, specs=None, **fields):
    return [flavor(form.format(size), specs, vcpus=n, ram=2048 * n, **fields) for size, n in SIZES.items()]


def adopted(*flavors):
    catalog = adopt(ImportSource(cloud_of(*flavors))).catalog
    assert catalog.flavors.keys() == {each.name for each in flavors}
    return catalog.tree


def regular_flavors(form):
    rng = random.Random(0)
    for (family, ratio), (tier, iops), n in itertools.product(
        {"c1": 2, "m1": 4, "r1": 8, "x1": 16, "i1": 6}.items(), TIERS.items(), range(1, 16)
    ):
        specs = {
            "hw_rng:allowed": "true",
            "quota:disk_read_iops_sec": str(iops),
            "quota:disk_write_iops_sec": str(iops),
        }
        name = form.format(family=family, tier=tier, size=f"{n}xlarge", n=n, ram=n * ratio)
        own_id = str(uuid.UUID(int=rng.getrandbits(128)))
        yield flavor(name, specs, vcpus=n, ram=1024 * n * ratio, disk=20 * n, id=own_id)


@pytest.mark.parametrize("form", ["{family}.{size}.{tier}", "{family}-{tier}.c{n}.r{ram}", "{tier}_{family}_{size}"])
def test_300_regular_flavors_take_under_12000_characters(form):
    adoption = adopt(ImportSource(cloud_of(*regular_flavors(form))))
    tree = adoption.catalog.tree
    assert len(adoption.catalog.flavors) == 300 and sum(map(len, adoption.files.values())) < 12_000
    assert set(tree.entries("families")) == {"c1", "m1", "r1", "x1", "i1"}
    assert set(tree.entries("profiles")) == {"base", *TIERS} == {"base", *tree.entries("families", "m1", "variants")}


def test_a_family_reads_as_a_person_would_write_it(tmp_path):
    windows = sized("m1.{}.win", {"site:os": "windows"}, disk=80)[1:]
    flavors = [replace(each, id=each.name) for each in (*sized("m1.{}"), *windows)]
    catalog, report = imported(tmp_path, cloud_of(*reversed(flavors)))
    assert report["families"] == ["m1"]
    assert catalog.root.read_text().endswith("""
families:
  m1:
    id: "m1.{size}{variant}"
    sizes:
      small: {vcpus: 1, ram: 2GiB}
      medium: {vcpus: 2, ram: 4GiB}
      large: {vcpus: 4, ram: 8GiB}
      xlarge: {vcpus: 8, ram: 16GiB}
    variants:
      "": {disk: 10GiB}
      ".win": {disk: 80GiB, extra_specs: {"site:os": windows}, sizes: [medium, large, xlarge]}
""")


@pytest.mark.parametrize(
    ("forms", "family", "template", "variants"),
    [
        (["hpc.v2.{}"], "hpc.v2", None, []),
        (["gp_{}"], "gp", "gp_{size}", []),
        (["m5.{}", "m5d.{}"], "m5", "m5{variant}.{size}", ["", "d"]),
        (["m1.{}", "m1.ssd.{}"], "m1", "m1{variant}.{size}", ["", ".ssd"]),
        (["m1.{}-high-io", "m1.{}-std"], "m1", "m1.{size}-{variant}", ["high-io", "std"]),
        (["{}", "{}.ssd"], "standard", "{size}{variant}", ["", ".ssd"]),
    ],
)
def test_the_template_follows_the_names(forms, family, template, variants):
    tree = adopted(*(each for n, form in enumerate(forms) for each in sized(form, swap=n)))
    assert list(tree.entries("families")) == [family] and not tree.entries("flavors")
    found = tree.get("families")[family]
    assert (found.get("name"), list(found["sizes"]), list(found.get("variants", ()))) == (
        template,
        list(SIZES),
        variants,
    )


def test_a_flavor_that_is_unlike_its_size_and_its_variant_gets_an_entry_of_its_own():
    flavors = [each for tier, iops in TIERS.items() for each in sized("m1.{}." + tier, {"site:iops": str(iops)})]
    flavors[-1] = replace(flavors[-1], ram=1234)
    tree = adopted(*flavors)
    assert list(tree.entries("flavors")) == ["m1.xlarge.platinum"]
    assert tree.get("families")["m1"]["variants"]["platinum"]["sizes"] == ["small", "medium", "large"]


def test_the_family_has_the_usual_value_and_grants_only_if_all_sizes_do():
    small, *others = sized("g1.{}", public=False, projects=frozenset({WEB, ML}))
    family = adopted(replace(small, public=True, projects=frozenset(), disk=0), *others).get("families")["g1"]
    assert (family["disk"], family["public"], "access_lists" in family) == ("10GiB", False, False)
    assert family["sizes"]["small"] == {"vcpus": 1, "ram": "2GiB", "disk": "0", "public": True}
    assert family["sizes"]["large"] == {"vcpus": 4, "ram": "8GiB", "access_lists": ["g1-users"]}


def test_an_ignore_entry_covers_only_the_flavors_at_fault():
    flavors = [*sized("m1.{}"), *sized("m1.{}.x", {"hw:cpu_polcy": "shared"})]
    variants = adopted(*flavors).get("families")["m1"]["variants"]
    assert (variants[""], variants[".x"]["ignore"]) == ({}, [{"rule": "misspelt-key", "key": "hw:cpu_polcy"}])


def test_braces_are_never_taken_for_placeholders():
    odd = flavor("m1.{size}"), flavor("m1.odd", description="the {variant}")
    assert set(adopted(*sized("m1.{}"), *odd).entries("flavors")) == {"m1.{size}", "m1.odd"}
