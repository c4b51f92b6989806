import textwrap
from dataclasses import replace

import pytest

from flavorctl.catalog.load import load_catalog
from flavorctl.migrate import MigrationRequest, migrate
from flavorctl.model import Flavor
from flavorctl.plan.build import build_plan
from tests.builders.plans import after_apply, bare_cloud, with_server
from tests.driver import LAB_CLOUD, flavorctl, write_catalog

SIZE = "vcpus: 1, ram: 512"
AGG = "aggregate_instance_extra_specs:"
SSD = "aggregates:\n  ssd: {hosts: [h1, h2], metadata: {ssd: true}}\n"
TWINS = """
aggregates:
  one: {hosts: [h1], metadata: {ssd: true, ram_weight_multiplier: 2}, availability_zone: az1}
  two: {hosts: [h2], metadata: {ssd: true, ram_weight_multiplier: 2}}
"""


def flavors(**specs_by_name):
    return "flavors:\n" + "".join(f"  {name}: {{{SIZE}, extra_specs: {{{s}}}}}\n" for name, s in specs_by_name.items())


def stage(path, name, cloud=None):
    migration = migrate(load_catalog(path), MigrationRequest("classes", name), cloud)
    assert migration.refusal is None
    migration.draft.save()
    return migration


def applied(path, cloud=None):
    return after_apply(load_catalog(path), cloud or bare_cloud())


def both_stages(path, cloud=None):
    cloud = cloud or applied(path)
    stage(path, "expand", cloud)
    return stage(path, "contract", applied(path, cloud))


def classes(path):
    catalog = load_catalog(path)
    hosts = {name: " ".join(catalog.aggregates[c.aggregate].hosts or ()) for name, c in catalog.node_classes.items()}
    return hosts, {name: " ".join(declared.node_classes) for name, declared in catalog.flavors.items()}


def left(migration):
    return {note.name: note.message for note in migration.left}


@pytest.mark.parametrize(("newline", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-16")])
def test_the_result_is_what_a_person_would_write(tmp_path, newline, encoding):
    path = write_catalog(
        tmp_path,
        f"""
        aggregates:
          # Bought in 2021.
          flash:
            hosts: [h3]  # one so far
            metadata:
              disk: nvme
          ssd:
            hosts: [h1]
            metadata: {{ssd: true, disk: ssd}}
          ssd2: {{hosts: [h2], metadata: {{ssd: true, disk: ssd}}}}
        profiles:
          pinned: {{extra_specs: {{ssd: true}}}}
          rng: {{extra_specs: {{"hw_rng:allowed": true, "{AGG}disk": s== nvme}}}}
        families:
          m1:
            ram: 512
            profiles: [pinned]
            sizes:
              s: {{vcpus: 1}}
              l: {{vcpus: 2}}
          n1:
            ram: 512
            extra_specs:
              disk: nvme
            sizes:
              s: {{vcpus: 1}}
              l: {{vcpus: 2, extra_specs: {{disk: <or> ssd <or> nvme}}}}
        flavors:
          r: {{{SIZE}, profiles: [rng]}}
        """,
    )
    path.write_bytes(path.read_text().replace("\n", newline).encode(encoding))
    assert not both_stages(path).left
    expected = f"""\
        version: 1
        node_classes:
          # Bought in 2021.
          nvme:
            hosts: [h3]  # one so far
            aggregate: flash
          ssd:
            hosts: [h1, h2]
        profiles:
          rng: {{extra_specs: {{"hw_rng:allowed": true}}, node_class: nvme}}
        families:
          m1:
            ram: 512
            node_class: ssd
            sizes:
              s: {{vcpus: 1}}
              l: {{vcpus: 2}}
          n1:
            ram: 512
            node_class: nvme
            sizes:
              s: {{vcpus: 1}}
              l: {{vcpus: 2, node_class: [nvme, ssd]}}
        flavors:
          r: {{{SIZE}, profiles: [rng]}}
        """
    assert path.read_bytes().decode(encoding) == textwrap.dedent(expected).replace("\n", newline)


def test_the_command_keeps_the_order_of_stages_and_without_a_cloud_keeps_the_metadata(tmp_path):
    path = write_catalog(tmp_path, TWINS, flavors(f="ssd: true"))

    def run(name, *flags, status=0):
        return flavorctl("migrate", path, "--to", "classes", "--stage", name, *flags, status=status)

    assert "expand stage is not done" in run("contract", status=1).err
    assert "is on, as the metadata and keys suggest" in run("expand", "--format", "json").json["caveats"][0]
    text = " ".join(run("contract").out.split())
    assert "node class ssd: ssd=true: running servers may need it" in text
    assert "the cloud keeps the unused aggregate two" in text
    assert {name: dict(each.metadata) for name, each in load_catalog(path).aggregates.items()} == {
        "ssd": {"node_class": "ssd", "ssd": "true", "ram_weight_multiplier": "2"},
        "one": {},
    }
    assert "nothing to change" in run("expand").out


@pytest.mark.parametrize("pinning", ["traits", "aggregate"])
def test_contract_waits_for_the_apply(tmp_path, pinning):
    path = write_catalog(tmp_path, LAB_CLOUD + f"  pinning: {pinning}", SSD, flavors(f="ssd: true"))
    old = applied(path)
    stage(path, "expand", old)
    new = applied(path, old)
    for cloud in (replace(new, flavors=old.flavors), replace(new, aggregates=old.aggregates)):
        refusal = migrate(load_catalog(path), MigrationRequest("classes", "contract"), cloud).refusal
        assert "has not been applied" in refusal.message


@pytest.mark.parametrize(
    ("change", "why"),
    [
        (lambda c: with_server(c, "f", None), "1 server needs it"),
        (lambda c: replace(c, flavors={**c.flavors, "x": Flavor("x", 1, 1, extra_specs={"ssd": "true"})}), "flavor x"),
        (lambda c: replace(c, down_cell_hosts=frozenset({"h9"})), "cell that is down"),
    ],
)
def test_metadata_stays_for_whoever_may_need_it(tmp_path, change, why):
    path = write_catalog(tmp_path, LAB_CLOUD, SSD, flavors(f="ssd: true"))
    assert why in left(both_stages(path, change(applied(path))))["ssd"]
    assert applied(path).aggregates["ssd"].metadata["ssd"] == "true"
    assert "matches the metadata ssd of ssd: delete it" in stage(path, "contract", applied(path)).next_steps[1]


def test_apply_stops_for_a_server_that_booted_after_contract_looked(tmp_path):
    path = write_catalog(tmp_path, LAB_CLOUD, SSD, flavors(f="ssd: true"))
    stage(path, "expand")
    cloud = applied(path)
    stage(path, "contract", cloud)
    plan, _ = build_plan(load_catalog(path), with_server(cloud, "f", "h1"))
    assert [guard.flag for guard in plan.guards] == ["--allow-stranding"]


def test_no_host_gets_two_classes(tmp_path):
    aggregates = """
        aggregates:
          old: {hosts: [h1, h2], metadata: {ssd: true}}
          new: {hosts: [h3], metadata: {ssd: true, gen: 4}}
          rack: {hosts: [h2, h4], metadata: {rack: a}}
          room: {hosts: [h4], metadata: {room: b}}
        """
    specs = {"s": "ssd: true", "t": "ssd: true", "g": "gen: 4, ssd: true", "r": "rack: a", "sr": "ssd: true, rack: a"}
    path = write_catalog(tmp_path, LAB_CLOUD, aggregates, flavors(**specs))
    reasons = left(stage(path, "expand"))
    assert classes(path) == (
        {"old": "h1 h2", "gen-4": "h3"},
        {"s": "gen-4 old", "t": "gen-4 old", "g": "gen-4", "r": "", "sr": "gen-4 old"},
    )
    assert reasons.keys() == {"r", "sr", "room"}
    assert "would share h2 with old" in reasons["r"] and "rack: it selects only a part" in reasons["sr"]


def test_spellings_that_mysql_takes_for_one_key_stay_on_different_aggregates(tmp_path):
    more = "  SSD: {hosts: [h1, h2], metadata: {SSD: 'True'}}"
    path = write_catalog(tmp_path, LAB_CLOUD, TWINS + more, flavors(f="ssd: true", g="SSD: 'True'"))
    assert not both_stages(path).left
    assert classes(path) == ({"ssd": "h1 h2"}, {"f": "ssd", "g": "ssd"})


@pytest.mark.parametrize(
    ("spec", "metadata", "more", "why"),
    [
        ("ssd: true", "ssd: true", "cloud: {scheduler: {}}", "is off"),
        ("hypervisor_type: QEMU", "hypervisor_type: QEMU", "", "ComputeCapabilitiesFilter"),
        (f"{AGG}availability_zone: az1", "", "", "a zone"),
        (f"{AGG}filter_tenant_id: web", "filter_tenant_id: web", "", "is a setting"),
        ("disk: s!= hdd", "disk: ssd", "", "keeps the flavor off"),
        ("ssd: true", "ssd: true", "unmanaged: {traits: ['*']}", "unmanaged.traits"),
        ("ssd: true", "ssd: true", "node_classes: {c: {}}\noverrides: {node_classes: {'*': {}}}", "overrides."),
        ("ssd: true, group_policy: none", "ssd: true", "", "would gain h1"),
    ],
)
def test_what_cannot_become_a_class_is_listed(tmp_path, spec, metadata, more, why):
    aggregates = f"aggregates:\n  a: {{hosts: [h1], availability_zone: az1, metadata: {{{metadata}}}}}"
    path = write_catalog(tmp_path, "" if "cloud" in more else LAB_CLOUD, aggregates, flavors(f=spec), more)
    migration = stage(path, "expand")
    assert why in left(migration)["f"]
    assert not migration.draft.changed


def test_hosts_that_the_catalog_does_not_list_stay_with_their_aggregate(tmp_path):
    aggregates = """
        aggregates:
          gpus: {select: {name: "g*"}, metadata: {gpu: true}}
          a: {metadata: {ssd: true}}
          b: {hosts: [h1], metadata: {ssd: true}}
        """
    path = write_catalog(tmp_path, LAB_CLOUD, aggregates, flavors(g="gpu: true", s="ssd: true"))
    assert "does not list and manage the hosts of a" in left(stage(path, "expand"))["s"]
    assert {name: c.selects_hosts for name, c in load_catalog(path).node_classes.items()} == {"gpu": True}


def test_a_line_that_an_override_omits_stays(tmp_path):
    family = "families: {m: {ram: 512, extra_specs: {ssd: true}, sizes: {s: {vcpus: 1}, l: {vcpus: 2}}}}"
    path = write_catalog(tmp_path, LAB_CLOUD, SSD, family, "overrides: {flavors: {m.l: {omit: [ssd]}}}")
    assert "an override omits" in left(both_stages(path))["m.s"]
    assert classes(path)[1] == {"m.s": "ssd", "m.l": ""}


def test_a_shared_file_changes_once_every_region_has_the_class(tmp_path):
    shared = tmp_path / "common.yaml"
    shared.write_text(before := SSD + flavors(f="ssd: true"))
    for name, more in (("east", ""), ("west", "overrides: {aggregates: {ssd: {hosts: [h3]}}}")):
        (tmp_path / name).mkdir()
        write_catalog(tmp_path / name, "include: [../common.yaml]", LAB_CLOUD, more)
    east, west = tmp_path / "east", tmp_path / "west"
    assert "migrate that catalog as well" in left(stage(east, "expand"))["f"]
    assert shared.read_text() == before
    stage(west, "expand")
    assert "shared with another catalog" in left(stage(east, "contract", applied(east)))["ssd"]
    assert (classes(east), classes(west)) == (({"ssd": "h1 h2"}, {"f": "ssd"}), ({"ssd": "h3"}, {"f": "ssd"}))
    assert shared.read_text() == SSD + f"flavors:\n  f: {{{SIZE}, node_class: ssd}}\n"


def test_a_class_does_not_reach_another_flavor_through_a_merge_key(tmp_path):
    text = f"flavors:\n  f: &f {{{SIZE}, extra_specs: {{ssd: true}}}}\n  g: {{<<: *f, extra_specs: {{}}}}"
    path = write_catalog(tmp_path, LAB_CLOUD, SSD, text)
    assert "the flavor g" in flavorctl("migrate", path, "--to", "classes", "--stage", "expand", status=1).err
