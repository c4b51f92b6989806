from tests.driver import LAB_CLOUD, REPOSITORY, converge, flavorctl, write_catalog

CATALOG = """
node_classes:
  general: {hosts: ["gen-[01-03]"]}
  gpu: {hosts: ["gpu-[01-02]"], exclusive: true}
aggregates:
  himem: {hosts: [himem-01, himem-02], metadata: {disk: ssd, node_class: other}}
  nvme: {hosts: [nvme-01, nvme-02], metadata: {disk: "nvme,ssd", node_class: other}}
flavors:
  m1: {vcpus: 1, ram: 512, disk: 1, node_class: general}
  g1: {vcpus: 1, ram: 512, disk: 1, node_class: gpu}
  fast:
    vcpus: 1
    ram: 512
    disk: 1
    extra_specs:
      aggregate_instance_extra_specs:disk: <or> ssd <or> tape
"""
HOSTS = {
    "m1": ["gen-01", "gen-02", "gen-03"],
    "g1": ["gpu-01", "gpu-02"],
    "fast": ["himem-01", "himem-02", "nvme-01", "nvme-02"],
    "theirs": ["gpu-01", "gpu-02"],
}


def test_the_real_scheduler_agrees_at_every_stage_and_old_servers_still_move(lab, tmp_path):
    path = write_catalog(tmp_path, LAB_CLOUD + "  pinning: aggregate", CATALOG, "unmanaged: {flavors: [theirs]}")

    def stage(name, status=0):
        return flavorctl("migrate", path, "--to", "traits", "--stage", name, "--live", status=status)

    def hosts(names):
        return dict(zip(names, lab.accepted_hosts_batch([{"flavor": name} for name in names]), strict=True))

    converge(path)
    lab.create_flavor("theirs", extra_specs={"aggregate_instance_extra_specs:node_class": "gpu"})
    old = lab.boot("g1")
    assert hosts(HOSTS) == HOSTS

    lab.forget_requests()
    stage("expand")
    assert "has not been applied" in stage("contract", status=1).err
    assert not lab.writes()
    converge(path)
    assert hosts(HOSTS) == HOSTS

    assert "theirs" in stage("contract").out  # it still needs the filter
    converge(path)
    assert hosts(HOSTS) == HOSTS
    ours = ["m1", "g1", "fast"]
    flavors = lab.flavors()
    assert all(key.startswith("trait:") for name in ours for key in flavors[name]["extra_specs"])

    lab.nova("POST", f"/servers/{old['id']}/action", {"migrate": None})
    lab.settle()
    moved = lab.nova("GET", f"/servers/{old['id']}")["server"]
    assert moved["status"] == "VERIFY_RESIZE"
    assert sorted([old["host"], moved["OS-EXT-SRV-ATTR:host"]]) == HOSTS["g1"]

    lab.configure(filter_scheduler={"enabled_filters": ["ComputeFilter"]})
    assert hosts(ours) == {name: HOSTS[name] for name in ours}


def test_an_untidy_cloud_becomes_classes_with_the_same_hosts_and_old_servers_still_move(lab, tmp_path):
    scoped, general, nvme = "aggregate_instance_extra_specs:", HOSTS["m1"], ["nvme-01", "nvme-02"]
    lab.create_aggregate("ssd-a", hosts=general[:2], metadata={"ssd": "true", "disk": "ssd"}, zone="az1")
    lab.create_aggregate("ssd-b", hosts=general[2:], metadata={"ssd": "true", "disk": "ssd"})
    lab.create_aggregate("flash", hosts=nvme, metadata={"disk": "nvme", "NVME": "True"})
    lab.create_aggregate("rack", hosts=["gen-01", "nvme-01"], metadata={"rack": "a"})
    flavors = {
        "bare": ({"ssd": "true"}, general),
        "two": ({scoped + "ssd": "s== true", "disk": "ssd"}, general),
        "either": ({scoped + "disk": "<or> ssd <or> nvme"}, general + nvme),
        "upper": ({"NVME": "True"}, nvme),
        "upper2": ({"NVME": "True"}, nvme),
        "racked": ({"rack": "a"}, ["gen-01", "nvme-01"]),
        "any": ({}, sorted(lab.hosts())),
    }
    for name, (specs, _) in flavors.items():
        lab.create_flavor(name, extra_specs=specs)
    old, folder = lab.boot("bare"), tmp_path / "catalog"
    flavorctl("import", "--out", folder, "--nova-conf", REPOSITORY / "tests/lab/scheduler.conf")

    for stage in ("expand", "contract"):
        arguments = ("migrate", folder, "--to", "classes", "--live", "--format", "json", "--stage")
        result = flavorctl(*arguments, stage).json
        if stage == "expand":
            assert "has not been applied" in flavorctl(*arguments, "contract", status=1).err
        flavorctl("apply", folder, "--yes")
        assert lab.accepted_hosts_batch([{"flavor": name} for name in flavors]) == [own for _, own in flavors.values()]
        if stage == "contract":  # The server must not depend on the twin that has left the catalog.
            converge(folder, "--prune", "--allow-in-use")
        assert lab.destinations(old["id"], "migrate") == [host for host in general if host != old["host"]]
        moved = lab.move(old["id"], "migrate")
        assert moved["status"] == "ACTIVE" and moved["host"] != old["host"]
        old = moved

    assert {note["name"] for note in result["left"]} == {"racked", "ssd"}
    metadata = {name: each["metadata"] for name, each in lab.aggregates().items()}
    assert "NVME" not in metadata.pop("flash")
    assert metadata == {
        "ssd": {"node_class": "ssd", "ssd": "true"},
        "ssd-a": {"availability_zone": "az1"},
        "rack": {"rack": "a"},
    }


def test_a_renamed_key_gains_the_hosts_that_the_model_names(lab, tmp_path):
    path = write_catalog(
        tmp_path,
        LAB_CLOUD,
        """
        node_classes:
          gpu: {hosts: [gpu-01, gpu-02]}
        aggregates:
          hidden: {hosts: [gpu-01], metadata: {hide_hypervisor_id: true}}
        flavors:
          g1: {vcpus: 1, ram: 512, disk: 1, node_class: gpu, extra_specs: {hide_hypervisor_id: true}}
        """,
    )
    arguments = ("migrate", path, "--to", "renamed-keys", "--live", "--format", "json", "--stage")
    flavorctl(*arguments, "expand")
    converge(path)
    assert lab.accepted_hosts("g1") == ["gpu-01"]
    result = flavorctl(*arguments, "contract", "--allow-new-hosts").json
    assert result["placement"] == [{"flavor": "g1", "gained": ["gpu-02"], "lost": []}]
    converge(path)
    assert lab.accepted_hosts("g1") == ["gpu-01", "gpu-02"]
    assert lab.flavors()["g1"]["extra_specs"]["hw:hide_hypervisor_id"] == "true"
