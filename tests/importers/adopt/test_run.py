from dataclasses import replace

import pytest

from flavorctl.importers import read_back
from flavorctl.importers.adopt.run import adopt
from flavorctl.importers.source import ImportSource
from flavorctl.model import Cloud, NumaCell, Project
from flavorctl.nova.releases import RELEASES
from tests.builders.clouds_to_adopt import (
    FINANCE,
    ML,
    NODES,
    PROJECTS,
    WEB,
    aggregate,
    applied,
    cloud_of,
    flavor,
    imported,
    machine,
    node,
    save,
)
from tests.driver import errors, flavorctl, lint

AGG = "aggregate_instance_extra_specs:"
FILTER = "[filter_scheduler]\nenabled_filters = ComputeFilter,AggregateInstanceExtraSpecsFilter\n"
ISOLATING = "[scheduler]\nenable_isolated_aggregate_filtering = true\n"


def private(name, *projects):
    return flavor(name, public=False, projects=frozenset(projects))


def test_shared_specs_become_profiles_named_for_what_they_do(tmp_path):
    rng, pinned = {"hw_rng:allowed": "true"}, {"hw:cpu_policy": "dedicated", "hw:mem_page_size": "1GB"}
    flavors = [flavor(f"a.{n}", rng | {"hw:cpu_cores": str(n // 2 + 1)}) for n in range(5)]
    catalog, _ = imported(tmp_path, cloud_of(*flavors, flavor("b.1", rng | pinned), flavor("c.1", rng | pinned)))
    assert catalog.tree.get("profiles") == {"base": {"extra_specs": rng}, "pinned-huge-pages": {"extra_specs": pinned}}
    written = {"vcpus": 1, "ram": "1GiB", "disk": "10GiB", "profiles": ["base", "pinned-huge-pages"]}
    assert catalog.tree.get("flavors")["b.1"] == written


def test_projects_are_named_and_shared_grants_become_a_list(tmp_path):
    other = Project("f" * 32, "web", "Partners", "partners")
    flavors = private("g1.a", ML, FINANCE), private("g1.b", ML, FINANCE), private("x", other.id), private("none")
    catalog, _ = imported(tmp_path, cloud_of(*flavors, projects=[*PROJECTS, other]))
    written = catalog.tree.get("flavors")
    assert catalog.tree.get("access_lists") == {"g1-users": ["finance", "ml"]}
    assert written["x"]["projects"] == [{"name": "web", "domain": "Partners"}]
    assert written["none"]["public"] is False


def test_only_ids_that_someone_chose_are_written(tmp_path):
    cloud = cloud_of(flavor("a", id="010"), flavor("b", id="8d2f6a0e-3c1b-4f7a-9e55-0a1b2c3d4e5f"))
    catalog, _ = imported(tmp_path, cloud)
    assert [declared.flavor.id for declared in catalog.flavors.values()] == ["010", None]
    assert catalog.expect == {"region": "one", "auth_url": "https://keystone.example.org/v3"}


def test_a_hand_made_pool_becomes_a_class_with_overrides_and_hardware(tmp_path):
    pool = aggregate("General hosts", ["gen-01", "gen-02", "gen-03"], {"pool": "gen", "owner": "ops"})
    rack = aggregate("rack", ["gen-01", "big-01"], {"rack": "a"})
    flavors = [flavor(f"m{n}", {AGG + "pool": "gen"}) for n in (1, 2)]
    catalog, _ = imported(tmp_path, cloud_of(pool, rack, *flavors, flavor("r", {AGG + "rack": "a"})), FILTER)
    assert catalog.tree.get("node_classes") == {
        "General hosts": {
            "hosts": ["gen-[01-03]"],
            "metadata": {"owner": "ops"},
            "key": "pool",
            "value": "gen",
            "hardware": {"vcpus": 64, "ram": "256GiB", "disk": "2000"},
        }
    }
    assert catalog.pinning == "aggregate"
    assert catalog.tree.get("flavors")["r"]["extra_specs"] == {AGG + "rack": "a"}


def test_a_hand_made_isolated_aggregate_is_exclusive_once_the_prefilter_is_known(tmp_path):
    nodes = [*NODES[:4], node("gpu-01", traits=["CUSTOM_GPU"])]
    requirement = {"trait:CUSTOM_GPU": "required"}
    cloud = cloud_of(aggregate("gpu", ["gpu-01"], requirement), flavor("g", requirement), flavor("m"), nodes=nodes)
    catalog, _ = imported(tmp_path, cloud, ISOLATING)
    assert (catalog.node_classes["gpu"].isolated, catalog.flavors["g"].node_classes) == (True, ("gpu",))
    unsure = adopt(ImportSource(cloud))
    assert not unsure.catalog.node_classes["gpu"].exclusive
    assert "gpu cannot be recognised as exclusive" in unsure.notes[-1]


@pytest.mark.parametrize("pinning", ["traits", "aggregate", "both"])
def test_exclusive_classes_lists_and_reserved_projects_come_back(tmp_path, pinning):
    original, cloud = applied(
        tmp_path,
        f"""
        cloud: {{pinning: {pinning}}}
        node_classes:
          general: {{hosts: ["gen-[01-03]"]}}
          big: {{hosts: [big-01]}}
          gpu: {{hosts: [gpu-01], exclusive: true, projects: [ml, web]}}
        flavors:
          anywhere: {{vcpus: 1, ram: 512, disk: 1}}
          either: {{vcpus: 1, ram: 512, disk: 1, node_class: [general, big]}}
          g: {{vcpus: 1, ram: 512, disk: 1, node_class: gpu, projects: [ml, web]}}
          m: {{vcpus: 1, ram: 512, disk: 1, node_class: general}}
        """,
    )
    catalog, _ = imported(tmp_path, cloud, FILTER.replace("ComputeFilter", "AggregateMultiTenancyIsolation"))
    gpu = catalog.tree.get("node_classes")["gpu"]
    assert (catalog.pinning, gpu["exclusive"], gpu["access_lists"]) == (pinning, True, ["gpu-users"])
    for name, declared in original.flavors.items():
        assert catalog.flavors[name].node_classes == declared.node_classes
    assert "extra_specs" not in catalog.root.read_text()


def test_without_nova_conf_specs_that_need_a_filter_stay_plain_and_nothing_is_ignored(tmp_path):
    _, cloud = applied(
        tmp_path,
        """
        node_classes:
          general: {hosts: ["gen-[01-03]"], pinning: aggregate}
          gpu: {hosts: [gpu-01], projects: [ml]}
        flavors:
          m: {vcpus: 1, ram: 512, disk: 1, node_class: general}
          g: {vcpus: 1, ram: 512, disk: 1, node_class: gpu}
        """,
    )
    catalog, _ = imported(tmp_path, cloud)
    assert list(catalog.node_classes) == ["gpu"] and "ignore" not in catalog.root.read_text()
    assert catalog.tree.get("node_classes")["gpu"]["metadata"] == {f"filter_tenant_id_{ML}": ML}
    assert catalog.tree.get("flavors")["m"]["extra_specs"] == {AGG + "node_class": "general"}


@pytest.mark.parametrize("forbid", [True, False])
@pytest.mark.parametrize("general", ["gen-01", "gen-01, gpu-01"])
def test_an_isolated_class_forbids_its_trait_only_where_the_cloud_does(tmp_path, forbid, general):
    _, cloud = applied(
        tmp_path,
        f"""
        cloud: {{scheduler: {{enable_isolated_aggregate_filtering: true}}}}
        node_classes:
          general: {{hosts: [{general}]}}
          gpu: {{hosts: [gpu-01], exclusive: true, forbid: {forbid}}}
        flavors:
          anywhere: {{vcpus: 1, ram: 512, disk: 1}}
          m: {{vcpus: 1, ram: 512, disk: 1, node_class: general}}
          g: {{vcpus: 1, ram: 512, disk: 1, node_class: gpu}}
        """,
    )
    catalog, report = imported(tmp_path, cloud, ISOLATING)
    assert (catalog.node_classes["gpu"].isolated, catalog.node_classes["gpu"].forbid) == (True, forbid)
    assert "extra_specs" not in catalog.root.read_text() and catalog.flavors["m"].node_classes == ("general",)
    assert ("exclusive-reached-by-image" in [fault["rule"] for fault in report["faults"]]) != forbid


@pytest.mark.parametrize("set_by_hand", [(), ("big-01",)])
def test_the_traits_that_flavorctl_gave_come_back_as_traits(tmp_path, set_by_hand):
    _, cloud = applied(
        tmp_path,
        "node_classes: {gpu: {hosts: [gpu-01], traits: [CUSTOM_A]}}",
        "aggregates: {rack: {hosts: [gen-01], traits: [CUSTOM_A, CUSTOM_B], metadata: {rack: a}}}",
        "flavors: {f: {vcpus: 1, ram: 512, disk: 1, extra_specs: {'trait:CUSTOM_B': required}}}",
    )
    nodes = [node(one.host, traits=["CUSTOM_A"]) if one.host in set_by_hand else one for one in cloud.nodes]
    catalog, _ = imported(tmp_path, replace(cloud, nodes=tuple(nodes)))
    assert catalog.aggregates["gpu"].traits == ("CUSTOM_A",)
    assert catalog.aggregates["rack"].traits == ("CUSTOM_A", "CUSTOM_B")
    assert "flavorctl:trait" not in catalog.root.read_text()
    assert catalog.unmanaged.traits == (("CUSTOM_A",) if set_by_hand else ())


def test_bare_metal_classes_of_one_service_come_back(tmp_path):
    machines = [machine("ironic", f"n{n}", f"CUSTOM_BM_{kind}") for n, kind in enumerate(["GOLD", "GOLD", "TIN"])]
    _, cloud = applied(
        tmp_path,
        """
        node_classes:
          gold: {hosts: [ironic], resource_class: bm.gold}
          tin: {hosts: [ironic], resource_class: bm.tin}
        flavors:
          gold: {vcpus: 64, ram: 512GiB, disk: 400, node_class: gold}
          tin: {vcpus: 8, ram: 32GiB, disk: 400, node_class: tin}
        """,
        nodes=machines,
    )
    catalog, _ = imported(tmp_path, cloud)
    gold = {"hosts": ["ironic"], "resource_class": "bm_gold", "hardware": {"nodes": 2}}
    assert catalog.tree.get("node_classes")["gold"] == gold
    assert catalog.flavors["tin"].node_classes == ("tin",)


def test_a_class_is_not_claimed_where_a_host_lacks_its_trait(tmp_path):
    nodes = [node("a", traits=["CUSTOM_NODE_CLASS_X"]), node("b")]
    targeting = flavor("f", {"trait:CUSTOM_NODE_CLASS_X": "required"})
    catalog, _ = imported(tmp_path, cloud_of(aggregate("x", "ab", {"node_class": "x"}), targeting, nodes=nodes))
    assert (catalog.host_traits, catalog.flavors["f"].node_classes) == ({}, ())


def test_a_class_that_would_change_the_cloud_falls_back_to_a_plain_aggregate(tmp_path):
    nodes = [node("a", traits=["CUSTOM_NODE_CLASS_X"]), replace(node("second node of a"), host="a")]
    requirement = {"trait:CUSTOM_NODE_CLASS_X": "required"}
    catalog, _ = imported(
        tmp_path, cloud_of(aggregate("x", "a", {"node_class": "x"}), flavor("f", requirement), nodes=nodes)
    )
    assert (catalog.node_classes, list(catalog.aggregates)) == ({}, ["x"])
    assert catalog.tree.get("flavors")["f"]["extra_specs"] == requirement


@pytest.mark.parametrize(("ram", "written"), [(262100, "262100MiB"), (131072, None)])
def test_hardware_is_written_where_hosts_are_alike(tmp_path, ram, written):
    cloud = cloud_of(aggregate("x", "ab", {"node_class": "x"}), nodes=[node("a"), node("b", ram=ram)])
    catalog, _ = imported(tmp_path, cloud)
    assert catalog.tree.get("node_classes")["x"].get("hardware", {}).get("ram") == written


def test_an_error_is_ignored_on_its_object_with_the_reason(tmp_path):
    cloud = cloud_of(flavor("typo", {"hw:cpu_polcy": "shared"}), flavor("fine", {"billing:tier": "gold"}))
    catalog, report = imported(tmp_path, cloud)
    assert not catalog.flavors["fine"].ignore.entries
    entry = 'did you mean hw:cpu_policy?\n      - {rule: misspelt-key, key: "hw:cpu_polcy"}\n'
    assert f"# Error: nothing reads hw:cpu_polcy\n      # Fix: {entry}" in catalog.root.read_text()
    assert [(fault["rule"], fault["ignored"]) for fault in report["faults"]] == [("misspelt-key", True)]
    assert [custom.key for custom in catalog.custom_keys] == ["billing:tier"]


def test_an_error_is_shown_with_its_fix_and_all_prose_fits_80_columns(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    snapshot = save(tmp_path, cloud_of(flavor("typo", {"aggregate_instance_extra_spec:pool": "nvme"})))
    shown = flavorctl("import", "--snapshot", snapshot, "--out", "out").out
    assert f"fix: did you mean {AGG}pool?" in shown and "remove its entry" in " ".join(shown.split())
    comments = [line for line in (tmp_path / "out/catalog.yaml").read_text().splitlines() if "# " in line]
    assert len(comments) > 5 and max(map(len, comments + shown.splitlines())) <= 80


def test_a_fault_of_the_scheduler_is_ignored_in_the_policy(tmp_path):
    catalog, _ = imported(tmp_path, cloud_of(), "[filter_scheduler]\nenabled_filters = AggregateCoreFilter")
    assert catalog.tree.get("policy") == {"ignore": [{"rule": "unavailable-filter", "key": "AggregateCoreFilter"}]}
    edit(catalog.root, "[AggregateCoreFilter]", "[AggregateCoreFilter, RetryFilter]")
    [found] = errors(lint(catalog.root))
    assert "RetryFilter" in found["message"]


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def test_an_imported_entry_hides_no_second_typo_and_is_reported_once_the_first_is_fixed(tmp_path):
    catalog, _ = imported(tmp_path, cloud_of(flavor("typo", {"hw:cpu_polcy": "shared"})))
    edit(catalog.root, '"hw:cpu_polcy": shared', "hw:cpu_polcy: shared, hw:cpu_sockts: 1")
    [found] = errors(lint(catalog.root))
    assert "hw:cpu_sockts" in found["message"]
    edit(catalog.root, "hw:cpu_polcy: shared, hw:cpu_sockts", "hw:cpu_policy: shared, hw:cpu_sockets")
    assert [found["rule"] for found in lint(catalog.root) if found["severity"] != "note"] == ["unused-ignore"]


def test_a_fault_of_several_flavors_is_ignored_on_each_and_not_for_the_next(tmp_path):
    _, cloud = applied(
        tmp_path,
        """
        node_classes:
          general: {hosts: ["gen-[01-03]"]}
          closed: {hosts: [gen-03, gpu-01], exclusive: true, pinning: aggregate}
        flavors:
          a: {vcpus: 1, ram: 512, disk: 1, node_class: general}
          b: {vcpus: 1, ram: 512, disk: 1, node_class: general}
          c: {vcpus: 1, ram: 512, disk: 1, node_class: closed}
          d: {vcpus: 1, ram: 512, disk: 1}
        """,
    )
    catalog, _ = imported(tmp_path, cloud, FILTER)
    assert catalog.flavors["b"].ignore.hides("exclusive-reached", "node_class")
    edit(catalog.root, "\nflavors:\n", "\nflavors:\n  new: {vcpus: 1, ram: 512, disk: 1, node_class: general}\n")
    [found] = errors(lint(catalog.root))
    assert (found["rule"], found["message"][:11]) == ("exclusive-reached", "flavor new:")


def test_the_two_things_that_the_first_plan_changes_are_named(tmp_path):
    cloud = replace(cloud_of(private("f", WEB, "gone"), aggregate("rack", ["gen-01"])), nodes=NODES)
    _, report = imported(tmp_path, cloud, plan_status=3)
    assert report["pending"] == [
        "revoke the grant of the deleted project gone on f",
        "repair the Placement aggregate of rack, which is wrong about gen-01",
    ]


def test_blazars_objects_and_odd_traits_are_left_alone(tmp_path):
    nodes = [node("a", traits=["CUSTOM_NODE_CLASS_OLD"])]
    objects = private("reservation:1", WEB), aggregate("freepool", "a"), flavor("f", {"trait:CUSTOM_NO": "forbidden"})
    catalog, report = imported(tmp_path, cloud_of(*objects, nodes=nodes))
    assert (list(catalog.flavors), list(catalog.aggregates)) == (["f"], [])
    assert catalog.unmanaged.traits == ("CUSTOM_NO", "CUSTOM_NODE_CLASS_OLD")
    assert len(report["left_behind"]) == 3


def test_what_a_catalog_cannot_describe_is_left_unmanaged_and_named(tmp_path):
    objects = flavor("a*[1]", description="ends\n"), flavor("ab1"), aggregate("odd", ["h[1-2]"])
    catalog, report = imported(tmp_path, cloud_of(*objects, nodes=[node("h[1-2]")]))
    assert (list(catalog.flavors), catalog.aggregates["odd"].hosts) == (["ab1"], None)
    assert ["a*[1]" in report["left_behind"][0], "members of odd" in report["left_behind"][1]] == [True, True]


@pytest.mark.parametrize(
    ("microversion", "metadata", "release", "note_words"),
    [
        ("2.90", {}, "yoga", None),
        ("2.96", {}, "2024.1", "both 2024.1 and 2024.2"),
        ("2.96", {"filter_tenant_id_x": WEB}, "2024.2", "both 2024.1 and 2024.2"),
        ("2.150", {}, RELEASES[-1].number, "knows no release"),
    ],
)
def test_the_release_follows_the_microversion(tmp_path, microversion, metadata, release, note_words):
    _, report = imported(tmp_path, cloud_of(aggregate("a", [], metadata), microversion=microversion), FILTER)
    assert report["release"] == release
    assert [note_words in note for note in report["notes"]] == ([True] if note_words else [])


def test_a_release_that_the_cloud_contradicts_is_refused(tmp_path):
    command = ("--snapshot", save(tmp_path, cloud_of(microversion="2.96")), "--release", "yoga")
    assert "2024.1 or 2024.2" in flavorctl("import", "--out", tmp_path / "out", *command, status=1).err
    assert "2024.1 or 2024.2" in flavorctl("init", tmp_path / "out", *command, status=1).err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("number", [30, 60])
def test_flavors_are_split_into_files_that_can_be_read_back(tmp_path, monkeypatch, number):
    monkeypatch.setattr(read_back, "MAX_FILE_BYTES", 2000)
    catalog, _ = imported(tmp_path, cloud_of(*(flavor(f"m1.{n}", description="é" * 90) for n in range(number))))
    assert len(catalog.flavors) == number and max(path.stat().st_size for path in catalog.files) <= 2000


def test_a_file_that_cannot_be_split_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(read_back, "MAX_FILE_BYTES", 2000)
    snapshot = save(tmp_path, cloud_of(flavor("m1", description="x" * 3000)))
    run = flavorctl("import", "--snapshot", snapshot, "--out", tmp_path / "out", status=1)
    assert "larger than the limit" in run.err and not (tmp_path / "out").exists()


def large_cloud():
    return cloud_of(
        *(flavor(f"{kind}.{n}", {"a:b": "c", "a:d": "e"}) for kind in ("m1", "../r") for n in range(25)), flavor("x")
    )


def test_a_large_catalog_is_split_into_files(tmp_path):
    catalog, _ = imported(tmp_path, large_cloud())
    names = [str(path.relative_to(tmp_path / "out")) for path in catalog.files]
    assert names == ["catalog.yaml", "flavors/m1.yaml", "flavors/other.yaml", "profiles.yaml"]


def test_no_file_is_overwritten_without_force(tmp_path):
    command = ("import", "--snapshot", save(tmp_path, large_cloud()), "--out", tmp_path / "out")
    (tmp_path / "out").mkdir()
    (tmp_path / "out/profiles.yaml").write_text("mine")
    assert "profiles.yaml exists already" in flavorctl(*command, status=1).err
    assert [path.read_text() for path in (tmp_path / "out").iterdir()] == ["mine"]
    shown = flavorctl(*command, "--force").out
    assert "and 3 more files." in shown and "has 51 flavors, 2 families, 1 profile." in shown


def test_a_failed_write_leaves_the_folder_as_it_was(tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    (out / "profiles.yaml").write_text("mine")
    (out / "flavors").write_text("in the way")
    run = flavorctl("import", "--snapshot", save(tmp_path, large_cloud()), "--out", out, "--force", status=1)
    assert "cannot write" in run.err
    assert {path.name: path.read_text() for path in out.iterdir()} == {"profiles.yaml": "mine", "flavors": "in the way"}


def test_a_files_grants_stand_as_given_and_its_aggregates_keep_their_members():
    cloud = Cloud(flavors={"f": private("f", "web", ML)}, aggregates={"a": aggregate("a")})
    adoption = adopt(ImportSource(cloud, left_behind=("a thing",)))
    assert adoption.catalog.tree.get("flavors")["f"]["projects"] == [{"id": ML}, "web"]
    assert (adoption.catalog.aggregates["a"].hosts, adoption.catalog.expect) == (None, {})
    assert adoption.left_behind == ("a thing",)


def test_a_public_flavors_grants_are_named_as_left_behind():
    adoption = adopt(ImportSource(Cloud(flavors={"f": flavor("f", projects=frozenset({"web"}))})))
    assert adoption.catalog.flavors["f"].flavor.public
    assert adoption.left_behind == ("the grants of f, as Nova has no access list for a public flavor",)


def test_hosts_can_be_grouped_into_classes_whose_members_are_someone_elses_job():
    cells = (NumaCell(32, 131072, huge_pages={2048: 512}),) * 2
    nodes = tuple(replace(one, numa_cells=cells) for one in NODES[:3]) + NODES[3:]
    source = ImportSource(
        Cloud(nodes=nodes), foreign_members=True, group_by_hardware=True, host_classes={"big-01": "db"}
    )
    catalog = adopt(source).catalog
    assert {name: (len(a.hosts), a.manage_hosts) for name, a in catalog.aggregates.items()} == {
        "db": (1, False),
        "gen": (3, False),
        "gpu": (1, False),
    }
    assert catalog.node_classes["gen"].hardware.numa_cells == cells


def test_a_private_flavor_whose_grants_cannot_be_read_is_left_alone(tmp_path):
    catalog, report = imported(tmp_path, cloud_of(flavor("dot", id=".", public=False), flavor("dots", id="...")))
    assert (list(catalog.flavors), catalog.unmanaged.flavors) == (["dots"], ("dot",))
    assert report["left_behind"][0].endswith("now under `unmanaged`: dot")
