import itertools
import random
from types import SimpleNamespace

import pytest

from flavorctl.catalog.load import load_catalog
from flavorctl.cli import init
from flavorctl.importers.starter.sizes import WORKLOADS, sizes_for
from flavorctl.model import Inventory, Node, Provider
from tests.builders.clouds_to_adopt import NODES, aggregate, cloud_of, flavor, machine, node, save
from tests.driver import REPOSITORY, flavorctl


def started(folder, *flags):
    flavorctl("init", folder / "new", *flags)
    flavorctl("lint", "--strict", folder / "new")
    return load_catalog(folder / "new")


def random_host(rng):
    threads, ram = rng.choice([4, 24, 40, 56, 62, 64, 96, 128, 256]), rng.choice([16, 64, 192, 384, 1536]) * 1024
    ram, disk = ram - rng.randint(0, ram // 50), rng.choice([100, 446, 2000, 15000])
    inventories = {
        "VCPU": Inventory(threads, threads, rng.choice([0, 0, 2]), rng.choice([1, 1.5, 4, 16])),
        "PCPU": Inventory(threads, threads),
        "MEMORY_MB": Inventory(ram, ram, rng.choice([0, 512, 4096]), rng.choice([1, 1, 1.5])),
        "DISK_GB": Inventory(disk, disk, rng.choice([0, 10])),
    }
    card = Provider("card", {rng.choice(["VGPU", "CUSTOM_MIG"]): Inventory(*[rng.choice([1, 2, 4])] * 2)})
    return Node("host", Provider("host", inventories), (card,) * rng.choice([1, 2]))


@pytest.mark.parametrize("workload", WORKLOADS)
def test_sizes_divide_their_host_evenly(workload):
    for seed in range(300):
        host = random_host(random.Random(seed))
        names = ("PCPU" if workload == "pinned" else "VCPU", "MEMORY_MB", "DISK_GB")
        inventories = [host.root.inventories[name] for name in names]
        cpus, ram, disk = (int((each.total - each.reserved) * each.ratio) for each in inventories)
        threads = inventories[0].total - inventories[0].reserved
        units = sum(each.total for card in host.children for each in card.inventories.values())
        if workload == "gpu" and cpus < units:
            continue
        sizes = sizes_for(host, workload)
        assert sizes, seed
        for size in sizes:
            needs = (size.vcpus, size.ram, size.disk + size.ephemeral)
            assert all(0 < need <= each.max_unit for need, each in zip(needs, inventories, strict=True)), seed
            fit = [have // need for have, need in zip((cpus, ram, disk), needs, strict=True)]
            assert min(fit + ([units // size.units] if size.device else [])) == size.per_host, seed
            assert size.per_host == 1 or size.ram * size.per_host >= 0.98 * ram, seed
            assert units % size.units == 0 if size.device else 0 in (cpus % size.vcpus, threads % size.vcpus), seed
        assert all(large.ram % small.ram == 0 for small, large in itertools.pairwise(sizes)), seed


@pytest.mark.parametrize("seed", range(25))
def test_any_answers_give_a_catalog_that_lints_clean(tmp_path, seed):
    rng = random.Random(seed)
    flags = ["--nova-conf", REPOSITORY / "tests/lab/scheduler.conf"] * (seed % 2)
    workloads = rng.sample([each for each in WORKLOADS if not (flags and each == "pinned")], rng.randint(1, 4))
    for number, workload in enumerate(workloads):
        fields = {
            "count": rng.randint(1, 120),
            "vcpus": rng.choice([16, 31, 48, 128]),
            "ram": rng.choice(["16GiB", "385000", "2TiB"]),
            "disk": rng.choice([0, 100, 7000]),
            "cpu_ratio": rng.choice([1, 1.5, 8]),
            "reserved_ram": rng.choice([0, "8GiB"]),
            "exclusive": "true",
        } | ({"gpus": 2, "gpu_units": 4, "gpu_class": "CUSTOM_MIG"} if workload == "gpu" else {})
        given = [f"{key}={value}" for key, value in fields.items() if rng.random() < 0.6]
        flags += ["--class", ",".join([f"c{number}", f"workload={workload}", *given])]
    catalog = started(tmp_path, *flags)
    assert {declared.node_classes[0] for declared in catalog.flavors.values()} == catalog.node_classes.keys()
    assert len(catalog.node_classes) == len(workloads)


def test_with_no_terminal_and_no_flags_it_writes_an_example(tmp_path):
    catalog = started(tmp_path)
    assert {name: each.exclusive for name, each in catalog.node_classes.items()} == {"general": False, "gpu": True}
    assert "flavorctl plan ." in catalog.root.read_text()
    assert "exists already" in flavorctl("init", tmp_path / "new", status=1).err
    run = flavorctl("init", tmp_path / "new", "--force", "--class", "a,hosts=h[1-2,7]", "--format", "json")
    assert run.json["node_classes"] == ["a"]
    assert list(load_catalog(tmp_path / "new").aggregates["a"].hosts) == ["h1", "h2", "h7"]


def test_on_a_terminal_it_asks_until_the_answers_make_sense(tmp_path, monkeypatch):
    monkeypatch.setattr(init, "sys", SimpleNamespace(stdin=SimpleNamespace(isatty=lambda: True)))
    answers = ["web, gpu", "", "12", "48", "256", "192GiB", "", "n", "", "", "", "", "", "8", ""]
    run = flavorctl("init", tmp_path, stdin="\n".join(answers) + "\n")
    classes = load_catalog(tmp_path).tree.get("node_classes")
    assert "ram=256 is only 256 MiB" in run.err
    assert classes["web"] == {"hosts": ["web-[01-12]"], "hardware": {"vcpus": 48, "ram": "192GiB", "disk": "2000"}}
    assert (classes["gpu"]["exclusive"], classes["gpu"]["hardware"]["devices"][0]["count"]) == (True, 8)


def test_a_clouds_hosts_are_grouped_by_hardware(tmp_path):
    nodes = [node("cmp1"), node("cmp2", ram=262000), node("cmp3", ram=1048576), node("cmp4", children=[{"VGPU": 2}])]
    nodes += [node("cmp5", vcpus=0, resources={"PCPU": 32}), machine("ironic", "n1", "CUSTOM_GOLD")]
    snapshot = save(tmp_path, cloud_of(nodes=nodes))
    catalog = started(tmp_path, "--snapshot", snapshot, "--exclusive", "memory")
    assert {name: (list(catalog.aggregates[name].hosts), c.exclusive) for name, c in catalog.node_classes.items()} == {
        "general": (["cmp1", "cmp2"], False),
        "memory": (["cmp3"], True),
        "gpu": (["cmp4"], True),
        "pinned": (["cmp5"], False),
    }
    flavorctl("lint", "--strict", catalog.root, "--snapshot", snapshot)


def test_a_starter_only_adds_to_a_cloud_in_use(tmp_path):
    snapshot = save(tmp_path, cloud_of(flavor("gen.small"), aggregate("GPU", ["gpu-01"]), nodes=NODES))
    catalog = started(tmp_path, "--snapshot", snapshot)
    plan = flavorctl("plan", catalog.root, "--snapshot", snapshot, "--format", "json", "--state-dir", tmp_path).json
    assert {change["action"] for change in plan["changes"] if change["kind"] != "provider"} == {"create"}
    assert not any(each.exclusive for each in catalog.node_classes.values())


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--class", "a,vcpu=4"], "did you mean vcpus?"),
        (["--class", "a:vcpus=4"], "cannot name a node class"),
        (["--class", "a,vcpus=0"], "vcpus=0 is not a whole number"),
        (["--class", "a,ram=256"], "add the unit, as in 256GiB"),
        (["--class", "a,ram=2GiB,reserved_ram=2GiB"], "no memory left"),
        (["--class", "a,workload=fast"], "there is no workload fast"),
        (["--class", "a,gpus=64,vcpus=2"], "too small to share among 64 device units"),
        (["--class", "a,gpus=1,gpu_class=vgpu"], "VGPU"),
        (["--class", "a", "--class", "A"], "have the same name"),
        (["--class", "a,hosts=h[1-2]", "--class", "b,hosts=h2"], "h2 would be in both a and b"),
        (["--exclusive", "nvme"], "use general, gpu"),
    ],
)
def test_a_bad_answer_is_explained_and_nothing_is_written(tmp_path, flags, message):
    assert message in flavorctl("init", tmp_path / "new", *flags, status=1).err
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("filters", ["ComputeFilter", "ComputeFilter,NUMATopologyFilter"])
def test_a_pinned_class_gets_only_the_ignore_entry_that_it_needs(tmp_path, filters):
    snapshot = save(tmp_path, cloud_of(nodes=[node("p1", vcpus=0, resources={"PCPU": 32})]))
    (tmp_path / "nova.conf").write_text(f"[filter_scheduler]\nenabled_filters = {filters}")
    flavorctl("init", tmp_path / "new", "--snapshot", snapshot, "--nova-conf", tmp_path / "nova.conf")
    said = flavorctl("lint", tmp_path / "new", "--snapshot", snapshot).out
    assert "unused-ignore" not in said and "placement-unknown" not in said
