"""Check the counts of `capacity` by booting servers until the lab refuses one."""

from tests.driver import LAB_CLOUD, converge, flavorctl, write_catalog


def read(path, node_class, *source, status=0):
    run = flavorctl("capacity", path, "--format", "json", *(source or ["--live"]), status=status)
    return run.json["classes"][node_class]


def boots(lab, flavor):
    """Count how many more servers the lab takes, and delete the one that it refuses."""
    for taken in range(10):
        server = lab.boot(flavor)
        if server["status"] == "ERROR":
            lab.delete_server(server["id"])
            return taken
    raise AssertionError("the lab did not fill up")


def test_ram_runs_out_and_headroom_breaks(lab, tmp_path):
    lab.reset(hosts=[{"name": "gen", "count": 3, "memory_mb": 4096, "ratios": {"MEMORY_MB": 1.5}}])
    path = write_catalog(
        tmp_path,
        LAB_CLOUD,
        """
        node_classes:
          general: {hosts: ["gen-[01-03]"], headroom: 40%}
        flavors:
          big: {node_class: general, vcpus: 1, ram: 2000, disk: 1}
          small: {node_class: general, vcpus: 1, ram: 1500, disk: 1}
        """,
    )
    converge(path)
    lab.update_service("gen-03", status="disabled")
    lab.boot("small", host="gen-01")
    before = read(path, "general")
    big = before["flavors"]["big"]
    assert (big["exact"], big["limited_by"], big["lost_to_fragmentation"]) == (True, ["MEMORY_MB"], 1)
    assert before["out_of_service"] == ["gen-03"]
    assert boots(lab, "big") == big["fit"] == 3

    flavorctl("snapshot", "--out", tmp_path / "cloud.json")
    after = read(path, "general", "--snapshot", tmp_path / "cloud.json", status=1)
    assert after["headroom"]["short"] == ["MEMORY_MB"]
    assert after["resources"]["MEMORY_MB"] == {
        "capacity": 2 * 5376,
        "free": big["left_over"]["MEMORY_MB"],
        "stranded": 5376 - 2 * 2000,
        "known": True,
    }
    assert boots(lab, "small") == after["flavors"]["small"]["fit"] == 1


def test_mig_flavors_with_two_groups(lab, tmp_path):
    lab.reset(hosts=[{"name": "gpu", "children": [{"CUSTOM_MIG_1G_5GB": 7}, {"CUSTOM_MIG_1G_5GB": 2}]}])
    path = write_catalog(
        tmp_path,
        LAB_CLOUD,
        """
        node_classes:
          gpu: {hosts: [gpu]}
        profiles:
          two:
            node_class: gpu
            extra_specs: {"resources1:CUSTOM_MIG_1G_5GB": 1, "resources2:CUSTOM_MIG_1G_5GB": 1}
        flavors:
          apart: {vcpus: 1, ram: 512, disk: 1, profiles: [two], extra_specs: {group_policy: isolate}}
          anyhow: {vcpus: 1, ram: 512, disk: 1, profiles: [two], extra_specs: {group_policy: none}}
        """,
    )
    converge(path)
    for flavor in ("apart", "anyhow"):
        fit = read(path, "gpu")["flavors"][flavor]
        assert (fit["exact"], fit["limited_by"]) == (True, ["CUSTOM_MIG_1G_5GB"])
        assert boots(lab, flavor) == fit["fit"] == 2
    assert read(path, "gpu")["resources"]["CUSTOM_MIG_1G_5GB"]["stranded"] == 1


def test_bare_metal_counts_whole_nodes(lab, tmp_path):
    machines = [{"resource_class": "CUSTOM_GOLD", "count": 3}, {"resource_class": "CUSTOM_SILVER", "count": 1}]
    lab.reset(hosts=[{"name": "ironic", "ironic": machines}])
    path = write_catalog(
        tmp_path,
        LAB_CLOUD,
        """
        node_classes:
          gold: {hosts: [ironic], resource_class: gold, headroom: 50%}
        flavors:
          metal: {node_class: gold, vcpus: 2, ram: 4GiB, disk: 100}
        """,
    )
    converge(path)
    lab.boot("metal")
    lab.refresh_hosts("ironic")
    gold = read(path, "gold")
    assert (gold["nodes"], gold["resources"]["CUSTOM_GOLD"]["capacity"]) == (3, 3)
    assert boots(lab, "metal") == gold["flavors"]["metal"]["fit"] == 2
    assert read(path, "gold", status=1)["flavors"]["metal"]["fit"] == 0


def test_cells_pages_and_a_limit_on_servers(lab, tmp_path):
    lab.reset(
        hosts=[{"name": "numa", "vcpus": 8, "memory_mb": 16384, "numa_cells": 2, "huge_pages": {"1G": 3}}],
    )
    filters = ["ComputeFilter", "NUMATopologyFilter", "AggregateNumInstancesFilter"]
    lab.configure(filter_scheduler={"enabled_filters": filters})
    path = write_catalog(
        tmp_path,
        f"""
        cloud:
          scheduler: {{enabled_filters: [{", ".join(filters)}]}}
        node_classes:
          nfv:
            hosts: [numa]
            hardware: {{vcpus: 8, ram: 16GiB, disk: 1000, numa_cells: 2, huge_pages: {{1GiB: 6}}}}
        aggregates:
          few: {{hosts: [numa], metadata: {{max_instances_per_host: 3}}}}
        flavors:
          paged: {{node_class: nfv, vcpus: 1, ram: 2GiB, disk: 1, extra_specs: {{"hw:mem_page_size": 1GB}}}}
          plain: {{node_class: nfv, vcpus: 1, ram: 512, disk: 1}}
        """,
    )
    converge(path)
    paged = read(path, "nfv")["flavors"]["paged"]
    assert (paged["exact"], paged["limited_by"]) == (True, ["NUMA cells"])
    assert boots(lab, "paged") == paged["fit"] == 2
    after = read(path, "nfv")["flavors"]
    assert not after["paged"]["exact"]  # the pages that are left are in two cells, which no API shows
    assert after["plain"]["limited_by"] == ["max_instances_per_host"]
    assert boots(lab, "plain") == after["plain"]["fit"] == 1


def test_hosts_with_novas_defaults_hold_what_their_declared_hardware_says(lab, tmp_path):
    lab.reset(hosts=[{"name": "plain", "vcpus": 8, "memory_mb": 8192, "numa_cells": 2}])
    path = write_catalog(
        tmp_path,
        LAB_CLOUD.replace("cloud:", f"cloud:\n  release: '{lab.release.number}'"),
        """
        node_classes:
          plain: {hosts: [plain], hardware: {vcpus: 8, ram: 8192, disk: 1000, numa_cells: 2}}
        flavors:
          pinned: {node_class: plain, vcpus: 3, ram: 512, disk: 1, extra_specs: {"hw:cpu_policy": dedicated}}
        """,
    )
    converge(path)
    declared = flavorctl("capacity", path, "--format", "json").json["classes"]["plain"]
    assert declared["resources"] == read(path, "plain")["resources"]
    assert boots(lab, "pinned") == declared["flavors"]["pinned"]["fit"] == 2


def test_nova_evacuates_a_host_while_its_headroom_holds_and_not_once_it_is_broken(lab, tmp_path):
    lab.reset(hosts=[{"name": "gen", "count": 3, "memory_mb": 4608, "ratios": {"MEMORY_MB": 1.0}}])
    path = write_catalog(
        tmp_path,
        LAB_CLOUD,
        """
        node_classes:
          general: {hosts: ["gen-[01-03]"], headroom: 1 host}
        flavors:
          big: {node_class: general, vcpus: 1, ram: 3072, disk: 1}
          small: {node_class: general, vcpus: 1, ram: 1536, disk: 1}
        """,
    )
    converge(path)
    big = lab.boot("big", host="gen-01")
    lab.boot("small", host="gen-02")
    assert read(path, "general")["headroom"]["status"] == "holds"
    lab.update_service("gen-01", forced_down=True)
    assert lab.move(big["id"], "evacuate")["host"] == "gen-03"

    broken_by = read(path, "general", status=1)["headroom"]["broken_by"]
    assert [loss["lost"] for loss in broken_by] == [["gen-02"], ["gen-03"]]
    assert broken_by[1]["server"] == big["id"]
    lab.update_service("gen-03", forced_down=True)
    assert lab.move(big["id"], "evacuate")["host"] == "gen-03"


def test_init_writes_a_flavor_for_each_kind_of_vgpu_and_nova_takes_as_many_as_counted(lab, tmp_path):
    lab.reset(hosts=[{"name": "gpu", "vcpus": 6, "memory_mb": 6656, "children": [{"VGPU": 2}, {"VGPU": 1}]}])
    providers = lab.placement("GET", "/resource_providers")["resource_providers"]
    cards = [provider for provider in providers if provider["parent_provider_uuid"]]
    for card, trait in zip(sorted(cards, key=lambda card: card["name"]), ["CUSTOM_Q4", "CUSTOM_Q8"], strict=True):
        lab.placement("PUT", f"/traits/{trait}")
        body = {"traits": [trait], "resource_provider_generation": card["generation"]}
        lab.placement("PUT", f"/resource_providers/{card['uuid']}/traits", body)
    flavorctl("init", tmp_path / "new", "--live")
    converge(tmp_path / "new")
    flavors = read(tmp_path / "new", "gpu")["flavors"]
    assert {name: (each["fit"], each["lost_to_fragmentation"]) for name, each in flavors.items()} == {
        "gpu.vgpu-q4-x1": (2, 0),
        "gpu.vgpu-q8-x1": (1, 0),
    }
    assert [boots(lab, name) for name in flavors] == [2, 1]
