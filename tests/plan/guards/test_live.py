"""Each guard stops an apply before its first write, and its flag lets the apply through."""

from tests.driver import LAB_CLOUD, converge, flavorctl, write_catalog

SMALL = "flavors: {small: {vcpus: 1, ram: 512, disk: 1}}"
PINNED = "flavors: {pinned: {node_class: gpu, vcpus: 1, ram: 512, disk: 1}}"


def gpu(hosts="gpu-01, gpu-02", more=""):
    return f"node_classes: {{gpu: {{hosts: [{hosts}], {more}}}}}"


def refused(lab, path, *flags):
    """Check that apply refuses and writes nothing, and return its output on one line."""
    lab.forget_requests()
    run = flavorctl("apply", path, "--yes", *flags, status=1)
    assert not lab.writes()
    return " ".join((run.out + run.err).split())


def test_a_replace_needs_its_flag(lab, tmp_path):
    lab.create_flavor("small", ram=256)
    path = write_catalog(tmp_path, SMALL)
    assert "needs --allow-replace: 1 flavor must be replaced: small" in refused(lab, path)
    converge(path, "--allow-replace")


def test_a_flavor_outside_the_catalog_loses_its_last_host_only_by_flag(lab, tmp_path):
    lab.create_flavor("vgpu", extra_specs={"resources:VGPU": "1"})
    path = write_catalog(tmp_path, LAB_CLOUD, gpu(more="exclusive: true"), PINNED)
    [effect] = [e for e in flavorctl("plan", path, "--format", "json").json["placement"] if e["flavor"] == "vgpu"]
    assert (effect["gained"], effect["lost"]) == ([], lab.accepted_hosts("vgpu"))
    assert "needs --allow-no-host: flavor vgpu would be left with no host" in refused(lab, path)
    converge(path, "--allow-no-host")
    assert lab.accepted_hosts("vgpu") == []


def test_a_flavor_newly_reaches_an_exclusive_class_only_by_flag(lab, tmp_path):
    flavorctl("apply", write_catalog(tmp_path, LAB_CLOUD, gpu(more="exclusive: true"), PINNED), "--yes")
    lab.create_flavor("outsider")
    assert "gpu-01" not in lab.accepted_hosts("outsider")
    path = write_catalog(tmp_path, LAB_CLOUD, gpu(more="exclusive: true, isolate: false"), PINNED)
    assert "needs --allow-exclusive: flavor outsider would newly reach the exclusive class gpu" in refused(lab, path)
    flavorctl("apply", path, "--yes", "--allow-exclusive")
    assert "gpu-01" in lab.accepted_hosts("outsider")


def test_servers_are_stranded_only_by_flag(lab, tmp_path):
    flavorctl("apply", write_catalog(tmp_path, LAB_CLOUD, gpu(more="pinning: aggregate"), PINNED), "--yes")
    booted_with = {"extra_specs": lab.flavors()["pinned"]["extra_specs"]}
    assert lab.boot("pinned")["status"] == "ACTIVE"
    path = write_catalog(tmp_path, LAB_CLOUD, gpu(more="exclusive: true"), PINNED)
    message = refused(lab, path)
    assert "1 server of pinned would have no host to migrate or evacuate to: gpu-01, gpu-02: isolated" in message
    assert lab.accepted_hosts(booted_with) == ["gpu-01", "gpu-02"]
    converge(path, "--allow-stranding")
    assert lab.accepted_hosts(booted_with) == []


def test_taking_away_the_only_host_with_room_strands_a_server(lab, tmp_path):
    def general(hosts):
        flavors = "flavors: {large: {node_class: general, vcpus: 1, ram: 4096, disk: 1}}"
        return write_catalog(tmp_path, LAB_CLOUD, f"node_classes: {{general: {{hosts: [{hosts}]}}}}", flavors)

    lab.reset(hosts=[{"name": "h", "count": 3, "memory_mb": 4096 + 512, "ratios": {"MEMORY_MB": 1.0}}])
    converge(general("h-01, h-02, h-03"))
    server, _ = (lab.boot("large", host=host) for host in ("h-01", "h-02"))
    assert "2 servers of large would have no host" in (message := refused(lab, general("h-01, h-02")))
    assert "and the other hosts have no room" in message
    assert lab.destinations(server["id"], "migrate") == ["h-03"]
    converge(general("h-01, h-02"), "--allow-stranding")
    assert lab.destinations(server["id"], "migrate") == []


def test_what_servers_use_is_pruned_only_by_flag(lab, tmp_path):
    lab.create_flavor("old")
    lab.create_aggregate("rack", hosts=["gen-01"])
    assert lab.boot("old", host="gen-01")["status"] == "ACTIVE"
    path = write_catalog(tmp_path, SMALL)
    message = refused(lab, path, "--prune")
    assert "needs --allow-in-use: flavor old would be pruned, and is used by 1 server" in message
    assert "needs --allow-in-use: aggregate rack would be pruned, and its hosts have 1 server" in message
    assert "`retired: true`" in message
    converge(path, "--prune", "--allow-in-use")
    assert (list(lab.flavors()), lab.aggregates()) == (["small"], {})


def test_a_large_share_is_pruned_only_by_flag_and_blazars_objects_never(lab, tmp_path):
    for name in ("small", "old-1", "old-2", "reservation:7"):
        lab.create_flavor(name)
    lab.create_aggregate("freepool", hosts=["gen-01"])
    lab.create_aggregate("lease", metadata={"blazar:owner": "web"})
    path = write_catalog(tmp_path, SMALL)
    assert "2 of the cloud's 3 flavors would be pruned, and the limit is a third" in refused(lab, path, "--prune")
    converge(path, "--prune", "--allow-mass-prune")
    assert (lab.flavors().keys(), lab.aggregates().keys()) == ({"small", "reservation:7"}, {"freepool", "lease"})


def test_an_empty_or_missing_catalog_prunes_nothing_whatever_the_flags(lab, tmp_path):
    lab.create_flavor("kept")
    flags = ("--prune", "--allow-mass-prune", "--allow-in-use")
    assert "an empty catalog prunes nothing" in refused(lab, write_catalog(tmp_path), *flags)
    (tmp_path / "catalog.yaml").write_text("")
    refused(lab, tmp_path, *flags)
    assert "gone.yaml" in refused(lab, tmp_path / "gone.yaml", *flags)
    assert list(lab.flavors()) == ["kept"]
