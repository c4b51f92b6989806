import pytest

from tests.driver import flavorctl, lint, write_catalog

SIZE = "vcpus: 2, ram: 512, disk: 1"


def flavor(specs):
    return f"flavors:\n  m1: {{{SIZE}, extra_specs: {{{specs}}}}}"


def test_fixing_goes_on_until_nothing_is_fixable(tmp_path):
    path = write_catalog(tmp_path, flavor("'hw:cpu_polcy': \"Dedicated\"") + "  # pinned")
    before = path.read_text()
    assert "can be fixed with --fix" in flavorctl("lint", path, status=1).out
    run = flavorctl("lint", path, "--fix")
    assert path.read_text() == before.replace("polcy", "policy").replace("Dedicated", "dedicated")
    assert "fixed [misspelt-key] 'hw:cpu_polcy' to 'hw:cpu_policy'" in run.err
    assert "--fix" not in run.out
    assert "nothing to fix" in flavorctl("lint", path, "--fix").err


def test_what_remains_is_reported_with_the_usual_status(tmp_path):
    path = write_catalog(tmp_path, flavor("hw:mem_page_size: 2M, hw:cpu_policy: whatever"))
    found = flavorctl("lint", path, "--fix", "--format", "json", status=1).json["findings"]
    assert "hw:mem_page_size: 2MB," in path.read_text()
    assert found == lint(path)
    assert any("whatever" in one["message"] for one in found)


@pytest.mark.parametrize("flags", [["--diff"], ["--fix", "--diff"]])
def test_diff_writes_nothing_and_fails_as_the_files_stand(tmp_path, flags):
    path = write_catalog(tmp_path, flavor("hw_rng:alowed: true"))
    before = path.read_text()
    run = flavorctl("lint", path, *flags, status=1)
    assert run.out.startswith("--- ")
    assert run.out.endswith(f"+  m1: {{{SIZE}, extra_specs: {{hw_rng:allowed: true}}}}\n")
    assert flavorctl("lint", path, *flags, "--format", "json", status=1).json["diff"] == run.out
    assert path.read_text() == before


def regions(tmp_path, west=""):
    shared = tmp_path / "common.yaml"
    shared.write_text(
        "profiles:\n  rng:\n    extra_specs: &specs\n      hw_rng:alowed: true\nflavors:\n"
        f"  a: {{{SIZE}, profiles: [rng]}}\n  b: {{{SIZE}, profiles: [rng]}}\n  c: {{{SIZE}, extra_specs: *specs}}\n"
    )
    for name, more in (("east", ""), ("west", west)):
        (tmp_path / name).mkdir()
        write_catalog(tmp_path / name, "include: [../common.yaml]", more)
    return shared


def test_a_place_that_flavors_and_catalogs_share_is_fixed_once(tmp_path):
    shared = regions(tmp_path)
    before = shared.read_text()
    assert "1 fix in 1 file" in flavorctl("lint", tmp_path / "east", tmp_path / "west", "--fix").err
    assert shared.read_text() == before.replace("alowed", "allowed")


def test_a_key_that_another_catalog_declares_stays(tmp_path):
    shared = regions(tmp_path, west="custom_keys: {hw_rng:alowed: {}}")
    before = shared.read_text()
    assert "of flavor a" in flavorctl("lint", tmp_path / "east", "--fix", status=1).err
    assert shared.read_text() == before


def test_a_fix_for_metadata_does_not_reach_a_flavor_through_an_alias(tmp_path):
    path = write_catalog(
        tmp_path,
        "aggregates:\n  a: {hosts: [h], metadata: &gpu {aggregate_instance_extra_specs:gpu: x}}",
        f"flavors:\n  m1: {{{SIZE}, extra_specs: *gpu}}",
    )
    before = path.read_text()
    assert "flavor m1" in flavorctl("lint", path, "--fix", status=1).err
    assert path.read_text() == before


@pytest.mark.parametrize(
    "text",
    [
        flavor("hw_rng:alowed: true, hw_rng:allowed: false"),
        flavor("hw_rng:alowed: true, hw_rng:allowedd: false"),
        flavor("<<: {hw_rng:allowed: false}, hw_rng:alowed: true"),
        "node_classes:\n  a: {hosts: [h], hardware: {resources: {vgpu: 1, VGPU: 2}}}",
    ],
)
def test_a_fix_makes_no_key_appear_twice(tmp_path, text):
    path = write_catalog(tmp_path, text)
    flavorctl("lint", path, "--fix", status=1)
    assert max(path.read_text().count(key) for key in ("hw_rng:allowed:", "VGPU:")) <= 1


PAGES = f"flavors:\n  m1: {{{SIZE}, extra_specs: {{hw:mem_page_size: &p 1G, hw_rng:alowed: true"


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (PAGES + "}, id: *p}", "the id of flavor m1"),
        (PAGES + "}, description: *p}", "the description of flavor m1"),
        (PAGES + ", site:label: *p}}", "the site:label of flavor m1"),
        (PAGES + "}}\naggregates: {a: {availability_zone: *p}}", "the availability_zone of aggregate a"),
        (PAGES + "}}\naggregates: {*p : {}}", "aggregate 1G"),
        (PAGES + "}}\nnode_classes: {c: {hosts: [*p]}}", "the hosts of node class c"),
        (PAGES + "}}\naccess_lists: {l: [*p]}", "access_lists.l"),
        (PAGES + "}}\nunmanaged: {flavors: [*p]}", "unmanaged.flavors"),
        (PAGES + "}}\nprofiles: {unused: {extra_specs: {site:label: *p}}}", "the site:label of profile unused"),
        (flavor("hw:mem_page_size: &p 1G") + "\ninclude: [*p]", "include"),
        (
            "cloud: {scheduler: {enabled_filters: [&f computefilter]}, expect: {region: *f}}\n"
            + flavor("hw_rng:alowed: true"),
            "cloud.expect.region",
        ),
    ],
    ids=lambda value: value[-24:],
)
def test_a_fix_does_not_reach_another_field_through_an_alias(tmp_path, text, named):
    (tmp_path / "1G").mkdir()
    (tmp_path / "1G/part.yaml").write_text("policy: {}")
    path = write_catalog(tmp_path, text)
    before = path.read_text()
    assert f"not fixed: it would change {named}" in flavorctl("lint", path, "--fix", status=1).err
    assert path.read_text() == before.replace("alowed", "allowed")


def test_an_alias_that_needs_the_same_fix_gets_it(tmp_path):
    path = write_catalog(tmp_path, PAGES + f"}}}}\n  m2: {{{SIZE}, extra_specs: {{hw:mem_page_size: *p}}}}")
    before = path.read_text()
    assert "2 fixes" in flavorctl("lint", path, "--fix", status=None).err
    assert path.read_text() == before.replace("1G", "1GB").replace("alowed", "allowed")


@pytest.mark.parametrize(
    "others",
    [
        "}",  # mending its own key would uncover the profile's
        f", ignore: [misspelt-key]}}\n  b: {{{SIZE}, profiles: [p]}}",  # mending the profile's would give it a new spec
    ],
)
def test_a_fix_does_not_uncover_an_overridden_value(tmp_path, others):
    path = write_catalog(
        tmp_path,
        "profiles:\n  p: {extra_specs: {hw:cpu_polcy: dedicated}}",
        f"flavors:\n  c: {{{SIZE}, extra_specs: {{hw_rng:alowed: true}}}}\n"
        f"  a: {{{SIZE}, profiles: [p], extra_specs: {{hw:cpu_polcy: shared}}{others}",
    )
    before = path.read_text()
    assert "of flavor a" in flavorctl("lint", path, "--fix", status=1).err
    assert path.read_text() == before.replace("alowed", "allowed")


def test_a_comment_inside_a_fixed_value_stays(tmp_path):
    specs = "      hw:cpu_policy: >-  # pinned\n        Dedicated\n      hw:mem_page_size: &p  # huge\n        1G\n"
    path = write_catalog(tmp_path, "flavors:\n  m1:\n    vcpus: 2\n    ram: 1024\n    extra_specs:\n" + specs)
    flavorctl("lint", path, "--fix")
    assert path.read_text().endswith('"dedicated"  # pinned\n      hw:mem_page_size: &p  # huge\n        1GB\n')


def test_a_file_outside_the_work_tree_is_not_edited(tmp_path):
    (tmp_path / "site/.git").mkdir(parents=True)
    (tmp_path / "flavors.yaml").write_text(flavor("hw_rng:alowed: true"))
    path = write_catalog(tmp_path / "site", "include: [../flavors.yaml]")
    assert "outside the git work tree" in flavorctl("lint", path, "--fix", "--include-root", tmp_path, status=1).err
    assert "alowed" in (tmp_path / "flavors.yaml").read_text()


def test_an_ignored_finding_and_a_renamed_key_are_not_fixed(tmp_path):
    path = write_catalog(
        tmp_path, flavor("hw_rng:alowed: true, hide_hypervisor_id: true"), "policy: {ignore: [misspelt-key]}"
    )
    before = path.read_text()
    assert "nothing to fix" in flavorctl("lint", path, "--fix", status=None).err
    assert path.read_text() == before


def test_nothing_is_fixed_while_part_of_the_catalog_is_unreadable(tmp_path):
    (tmp_path / "keys.yaml").write_text("custom_keys: {hw_rng:alowed: {}\n")
    path = write_catalog(tmp_path, "include: [keys.yaml]", flavor("hw_rng:alowed: true"))
    assert "cannot be read" in flavorctl("lint", path, "--fix", status=1).err
    assert "alowed" in path.read_text()


def test_release_shows_what_an_upgrade_would_break(tmp_path):
    path = write_catalog(
        tmp_path,
        "cloud:\n  release: zed\n  scheduler: {enabled_filters: [ComputeFilter, AvailabilityZoneFilter]}",
        flavor("os:vram: 64"),
    )
    flavorctl("lint", path)
    for release, broken in (("2023.1", []), ("bobcat", ["Zone"]), ("2024.1", ["Zone", "os:vram"])):
        run = flavorctl("lint", path, "--release", release, "--format", "json", status=int(bool(broken)))
        errors = " ".join(found["message"] for found in run.json["findings"] if found["severity"] == "error")
        assert [word for word in ("Zone", "os:vram") if word in errors] == broken
    assert "2026.2" in flavorctl("lint", path, "--release", "2031.1", status=2).err
    assert "cloud.release" in flavorctl("lint", path, "--release", "2024.1", "--fix", status=2).err
