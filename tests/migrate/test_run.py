import random
from dataclasses import replace

import pytest

from flavorctl.catalog.desired import desired_cloud
from flavorctl.catalog.load import load_catalog
from flavorctl.migrate import renamed_keys, run
from flavorctl.migrate.run import migrate
from flavorctl.migrate.stage import MigrationRequest
from flavorctl.model import Aggregate, Flavor, Server
from flavorctl.nova.scheduler.engine import Scheduler
from tests.driver import LAB_CLOUD, catalog_of, flavorctl, write_catalog

SIZE = "vcpus: 1, ram: 512, disk: 1"
AGG = "aggregate_instance_extra_specs:"
BY_AGGREGATE = LAB_CLOUD + "  pinning: aggregate  # for now\n"
CLASSES = f"""
node_classes:
  general: {{hosts: [a, b], hardware: {{vcpus: 8, ram: 8192, disk: 100}}}}
  himem: {{hosts: [c], pinning: aggregate}}
  gpu:
    hosts: [g1, g2]
    exclusive: true
flavors:
  m1: {{{SIZE}, node_class: general}}
  r1: {{{SIZE}, node_class: [general, himem]}}
  g1: {{{SIZE}, node_class: gpu}}
"""
POOLS = """
aggregates:
  one: {hosts: [a], metadata: {pool: fast}}
  two:
    hosts: [b]
    metadata: {pool: slow}
"""


def stage(path, name, *flags, to="traits", status=0):
    return flavorctl("migrate", path, "--to", to, "--stage", name, "--format", "json", *flags, status=status).json


def specs(path, name):
    return dict(load_catalog(path).flavors[name].flavor.extra_specs)


def flavors(**specs_by_name):
    return "flavors:\n" + "".join(f"  {name}: {{{SIZE}, extra_specs: {{{s}}}}}\n" for name, s in specs_by_name.items())


def left(result):
    return {note["name"]: note["message"] for note in result["left"]}


def test_classes_go_through_both_to_traits_and_each_stage_is_idempotent(tmp_path):
    path = write_catalog(tmp_path, BY_AGGREGATE, CLASSES)
    before = path.read_text()
    assert "expand stage is not done" in stage(path, "contract", status=1)["refused"]["message"]
    assert "+  pinning: both  # for now" in stage(path, "expand", "--diff")["diff"]
    assert path.read_text() == before
    unisolated = before.replace("exclusive: true\n", "exclusive: true\n    isolate: false\n")
    for name, pinning in (("expand", "both"), ("contract", "traits")):
        assert stage(path, name)["written"]
        assert not stage(path, name)["changes"]
        assert path.read_text() == unisolated.replace("pinning: aggregate", f"pinning: {pinning}")
    assert not stage(path, "expand")["changes"]


def test_text_output_says_what_comes_next_and_a_diff_is_alone_on_stdout(tmp_path):
    path = write_catalog(tmp_path, BY_AGGREGATE, CLASSES)
    arguments = ("migrate", path, "--to", "traits", "--stage")
    shown = flavorctl(*arguments, "expand", "--diff")
    assert all(line[0] in "+-@ " for line in shown.out.splitlines())
    assert "Nothing was written" in shown.err
    assert "--stage contract" in flavorctl(*arguments, "expand").out
    text = " ".join(flavorctl(*arguments, "contract").out.split())
    assert "take `isolate: false` off gpu" in text
    assert "nor whether the expand stage has been applied" in text


@pytest.mark.parametrize("scheduler", [BY_AGGREGATE, "cloud: {pinning: aggregate}"])
def test_a_flavor_that_would_gain_a_host_is_named(tmp_path, scheduler):
    path = write_catalog(tmp_path, scheduler, "aggregates: {rack: {hosts: [z]}}", CLASSES + f"  any: {{{SIZE}}}")
    assert ("not declared" in " ".join(stage(path, "expand")["caveats"])) == (scheduler != BY_AGGREGATE)
    before = path.read_text()
    result = stage(path, "contract", status=1)
    assert result["placement"] == [{"flavor": "any", "gained": ["<hosts not in the catalog>", "z"], "lost": []}]
    assert "any would gain" in result["refused"]["message"]
    assert path.read_text() == before


def test_keys_that_do_nothing_today_do_not_become_traits(tmp_path):
    path = write_catalog(tmp_path, "cloud: {scheduler: {}}", POOLS, flavors(f=f"{AGG}pool: fast"))
    result = stage(path, "expand", status=1)
    assert "b" in result["placement"][0]["lost"]
    assert "is off" in result["refused"]["suggestion"]


def test_a_class_that_must_stay_keeps_the_default_and_those_it_is_listed_with(tmp_path):
    path = write_catalog(tmp_path, BY_AGGREGATE, CLASSES, "unmanaged: {traits: ['*_HIMEM']}")
    assert left(stage(path, "expand")).keys() == {"general", "himem"}
    stage(path, "contract")
    catalog = load_catalog(path)
    assert catalog.pinning == "aggregate"
    assert [name for name, c in catalog.node_classes.items() if c.by_aggregate] == ["general", "himem"]


def test_a_key_in_a_profile_is_left_where_no_flavor_inherits_it(tmp_path):
    path = write_catalog(
        tmp_path,
        LAB_CLOUD,
        POOLS,
        f"profiles:\n  used: &p {{extra_specs: {{{AGG}pool: fast}}}}\n  unused: *p\n  hidden: *p",
        f"flavors:\n  f: {{{SIZE}, profiles: [hidden, used]}}",
    )
    left = stage(path, "expand")["left"]
    assert [(note["kind"], note["name"]) for note in left] == [("profile", "unused"), ("profile", "hidden")]


def test_a_key_in_a_profile_moves_there(tmp_path):
    path = write_catalog(
        tmp_path,
        LAB_CLOUD,
        POOLS,
        f"profiles:\n  p:\n    extra_specs:\n      {AGG}pool: <or> fast <or> slow\n      hw_rng:allowed: true",
        f"flavors:\n  f: &f {{{SIZE}, profiles: [p]}}\n  g: *f",
    )
    trait = "CUSTOM_AGG_POOL_FAST_OR_SLOW"
    expected = (
        path.read_text()
        .replace(f"{AGG}pool: <or> fast <or> slow", f"trait:{trait}: required")
        .replace("{pool: fast}", f"{{pool: fast}}, traits: [{trait}]")
        .replace("{pool: slow}", f"{{pool: slow}}\n    traits: [{trait}]")
    )
    stage(path, "expand")
    stage(path, "contract")
    assert path.read_text() == expected


@pytest.mark.parametrize(
    "text",
    [
        f"""
        profiles: {{p: {{extra_specs: {{{AGG}pool: fast}}}}}}
        flavors:
          f: {{{SIZE}, profiles: [p]}}
          g: {{{SIZE}, profiles: [p], extra_specs: {{{AGG}pool: slow}}}}
        """,
        f"x-base: &base {{{AGG}pool: fast}}\n" + flavors(f="<<: *base", g=f"<<: *base, {AGG}pool: slow"),
    ],
)
def test_an_overriding_flavor_does_not_inherit_the_trait(tmp_path, text):
    path = write_catalog(tmp_path, LAB_CLOUD, POOLS, text)
    stage(path, "expand")
    stage(path, "contract")
    assert specs(path, "f") == {"trait:CUSTOM_AGG_POOL_FAST": "required"}
    assert specs(path, "g") == {"trait:CUSTOM_AGG_POOL_SLOW": "required"}


def test_an_edit_that_reaches_further_through_a_merge_key_is_refused(tmp_path):
    pools = "aggregates:\n  one: &one {hosts: [a], metadata: {pool: fast}}\n  two: {<<: *one, hosts: [b], metadata: {}}"
    path = write_catalog(tmp_path, LAB_CLOUD, pools, flavors(f=f"{AGG}pool: fast"))
    before = path.read_text()
    assert "aggregate two" in flavorctl("migrate", path, "--to", "traits", "--stage", "expand", status=1).err
    assert path.read_text() == before


@pytest.mark.parametrize(
    ("spec", "more", "why"),
    [
        (f"{AGG}pool: none", "", "no known aggregate"),
        (f"{AGG}pool: '>= 4'", "", "raises an error"),
        (f"{AGG}pool: fast, resources:MEMORY_MB: 0", "", "bare metal"),
        ("pool: fast", "", "no namespace"),
        (f"{AGG}pool: fast", "unmanaged: {flavors: [f]}", "unmanaged.flavors"),
        (f"{AGG}pool: fast", "unmanaged: {extra_specs: ['*pool']}", "unmanaged.extra_specs"),
        (f"{AGG}pool: fast", "unmanaged: {metadata: [pool]}", "unmanaged.metadata"),
        (f"{AGG}pool: fast", "unmanaged: {aggregates: [one]}", "does not manage"),
        (f"{AGG}pool: fast", "unmanaged: {traits: ['CUSTOM_*']}", "unmanaged matches the trait"),
    ],
)
def test_what_cannot_move_is_listed_and_left(tmp_path, spec, more, why):
    path = write_catalog(tmp_path, LAB_CLOUD, POOLS, flavors(f=spec), more)
    before = path.read_text()
    for name in ("expand", "contract"):
        assert why in left(stage(path, name))["f"]
    assert path.read_text() == before


def test_a_line_that_an_unmanaged_flavor_shares_stays(tmp_path):
    path = write_catalog(
        tmp_path,
        LAB_CLOUD,
        POOLS,
        f"profiles: {{p: {{extra_specs: {{{AGG}pool: fast}}}}, idle: {{extra_specs: {{{AGG}pool: slow}}}}}}",
        f"flavors: {{f: {{{SIZE}, profiles: [p]}}, theirs: {{{SIZE}, profiles: [p]}}}}",
        "unmanaged: {flavors: [theirs]}",
    )
    stage(path, "expand")
    reasons = left(stage(path, "contract"))
    assert "theirs shares the line" in reasons["f"]
    assert "no flavor" in reasons["idle"]
    assert specs(path, "theirs") == {f"{AGG}pool": "fast"}


def test_a_stage_that_would_break_a_policy_is_refused(tmp_path):
    policy = f"policy: {{required_specs: ['{AGG}pool']}}"
    path = write_catalog(tmp_path, LAB_CLOUD, POOLS, flavors(f=f"{AGG}pool: fast"), policy)
    stage(path, "expand")
    assert "lint errors" in stage(path, "contract", status=1)["refused"]["message"]


def test_a_shared_file_changes_once_every_catalog_is_ready(tmp_path):
    shared = tmp_path / "common.yaml"
    shared.write_text(before := flavors(f=f"{AGG}pool: fast"))
    for name in ("east", "west"):
        (tmp_path / name).mkdir()
        write_catalog(tmp_path / name, "include: [../common.yaml]", LAB_CLOUD, POOLS)
    assert "west" in left(stage(tmp_path / "east", "expand"))["f"]
    assert not stage(tmp_path / "east", "contract")["changes"]
    assert shared.read_text() == before
    assert "east" in stage(tmp_path / "west", "expand")["next"][1]
    stage(tmp_path / "east", "contract")
    assert specs(tmp_path / "west", "f") == {"trait:CUSTOM_AGG_POOL_FAST": "required"}


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (
            "node_classes: {c: {hosts: [a], pinning: &p aggregate}}\naggregates: {rack: {availability_zone: *p}}",
            "the availability_zone of aggregate rack",
        ),
        (
            "aggregates: {one: {hosts: [a], metadata: {pool: fast}, traits: &t []}}\nunmanaged: {flavors: *t}\n"
            + flavors(f=f"{AGG}pool: fast"),
            "unmanaged.flavors",
        ),
        (
            f"{POOLS}flavors: {{f: {{{SIZE}, extra_specs: &s {{{AGG}pool: fast}}}}}}\n"
            "node_classes: {c: {hardware: {capabilities: *s}}}",
            "of node class c",
        ),
    ],
    ids=["pinning", "traits", "extra specs"],
)
def test_a_stage_changes_no_other_field_through_an_alias(tmp_path, text, named):
    path = write_catalog(tmp_path, LAB_CLOUD, text)
    before = path.read_text()
    assert named in flavorctl("migrate", path, "--to", "traits", "--stage", "expand", status=1).err
    assert path.read_text() == before


def test_a_file_of_another_repository_is_left(tmp_path):
    for name in ("site", "library"):
        (tmp_path / name / ".git").mkdir(parents=True)
    (tmp_path / "library/flavors.yaml").write_text(flavors(f="hide_hypervisor_id: true"))
    path = write_catalog(tmp_path / "site", "include: [../library]")
    result = stage(path, "expand", "--include-root", tmp_path / "library", to="renamed-keys")
    assert "outside this repository" in left(result)["f"]
    assert not result["files"]


def applied(path):
    return replace(desired_cloud(load_catalog(path)), servers=())


def test_contract_waits_until_the_cloud_has_the_specs_and_the_traits(tmp_path):
    path = write_catalog(tmp_path, BY_AGGREGATE, CLASSES)
    old = applied(path)
    stage(path, "expand")
    new = applied(path)

    def refusal(cloud):
        return migrate(load_catalog(path), MigrationRequest("traits", "contract"), cloud).refusal

    assert "missing from g1, m1, r1" in refusal(replace(new, flavors=old.flavors)).message
    assert "not yet right on a, b, c, g[1-2]" in refusal(replace(new, nodes=old.nodes)).message
    assert refusal(new) is None


def test_the_filter_may_go_once_no_flavor_or_server_needs_it(tmp_path):
    path = write_catalog(tmp_path, LAB_CLOUD, POOLS, flavors(f=f"{AGG}pool: fast"))
    old = Server("1", "old", "p", applied(path).flavors["f"], "a")
    stage(path, "expand")
    cloud = applied(path)
    new = replace(old, flavor=cloud.flavors["f"])

    def advice(**fields):
        return migrate(load_catalog(path), MigrationRequest("traits", "contract"), replace(cloud, **fields)).next_steps[
            -1
        ]

    assert "nothing else limits the hosts of 1 server" in advice(servers=(old, new))
    assert "decides the hosts of theirs" in advice(
        flavors={**cloud.flavors, "theirs": replace(old.flavor, name="theirs")}
    )
    assert "nothing needs" in advice(servers=(new,))


def test_an_aggregate_outside_the_catalog_keeps_a_key_in_place(tmp_path):
    path = write_catalog(tmp_path, LAB_CLOUD, POOLS, flavors(f=f"{AGG}pool: fast"))
    cloud = applied(path)
    cloud = replace(cloud, aggregates={**cloud.aggregates, "x": Aggregate("x", frozenset("b"), {"pool": "big, fast"})})
    migration = migrate(load_catalog(path), MigrationRequest("traits", "expand"), cloud)
    assert not migration.changes
    assert "the aggregate x" in migration.left[0].message


def with_root(cloud, host, **fields):
    nodes = (replace(node, root=replace(node.root, **fields)) if node.host == host else node for node in cloud.nodes)
    return replace(cloud, nodes=tuple(nodes))


def test_a_trait_of_the_same_name_on_other_hosts_is_not_taken_over(tmp_path):
    path = write_catalog(tmp_path, LAB_CLOUD, POOLS, flavors(f=f"{AGG}pool: fast"))
    cloud = with_root(applied(path), "b", traits=frozenset({"CUSTOM_AGG_POOL_FAST"}))
    assert (
        "[CUSTOM_AGG_POOL_FAST_2]"
        in migrate(load_catalog(path), MigrationRequest("traits", "expand"), cloud).draft.diff()
    )


def test_a_flavor_outside_the_catalog_must_keep_its_hosts_even_disabled_ones(tmp_path):
    path = write_catalog(tmp_path, BY_AGGREGATE, CLASSES)
    cloud = applied(path)
    theirs = Flavor("theirs", 1, 512, extra_specs={"trait:CUSTOM_NODE_CLASS_GENERAL": "forbidden"})
    nodes = tuple(replace(node, enabled=node.host != "a") for node in cloud.nodes)
    cloud = replace(cloud, flavors={**cloud.flavors, "theirs": theirs}, nodes=nodes)
    assert (
        "theirs would lose a, b"
        in migrate(load_catalog(path), MigrationRequest("traits", "expand"), cloud).refusal.message
    )


def test_a_stage_that_strands_a_server_is_refused(tmp_path):
    path = write_catalog(tmp_path, BY_AGGREGATE, CLASSES)
    gone = Flavor("gone", 1, 512, extra_specs={"trait:CUSTOM_NODE_CLASS_GPU": "forbidden", f"{AGG}node_class": "gpu"})
    cloud = replace(applied(path), servers=(Server("1", "s", "p", gone, "g1"),))
    assert (
        "1 server of gone" in migrate(load_catalog(path), MigrationRequest("traits", "expand"), cloud).refusal.message
    )


def test_a_renamed_key_moves_in_stages(tmp_path):
    text = flavors(f="hide_hypervisor_id: 'yes'", odd="hide_hypervisor_id: true, hw:hide_hypervisor_id: false")
    path = write_catalog(tmp_path, text)
    stage(path, "contract", to="renamed-keys", status=1)
    result = stage(path, "expand", to="renamed-keys")
    assert "still limits hosts" in result["next"][-1]
    assert "make them agree" in left(result)["odd"]
    assert "hide_hypervisor_id: 'yes', hw:hide_hypervisor_id: 'yes'" in path.read_text()
    stage(path, "contract", to="renamed-keys")
    assert specs(path, "f") == {"hw:hide_hypervisor_id": "yes"}
    assert len(specs(path, "odd")) == 2


@pytest.mark.parametrize("scheduler", [LAB_CLOUD, ""])
def test_hosts_that_a_bare_key_kept_away_are_gained_only_on_request(tmp_path, scheduler):
    pools = "aggregates: {one: {hosts: [a], metadata: {hide_hypervisor_id: true}}, two: {hosts: [b]}}"
    path = write_catalog(tmp_path, scheduler, pools, flavors(f="hide_hypervisor_id: true"))
    stage(path, "expand", to="renamed-keys")
    assert "--allow-new-hosts" in stage(path, "contract", to="renamed-keys", status=1)["refused"]["suggestion"]
    assert "b" in stage(path, "contract", "--allow-new-hosts", to="renamed-keys")["placement"][0]["gained"]
    flavorctl("migrate", path, "--to", "traits", "--stage", "contract", "--allow-new-hosts", status=2)


@pytest.mark.parametrize(("release", "moves"), [("2025.1", False), ("2025.2", True)])
def test_a_new_name_waits_for_the_release_that_reads_it(tmp_path, monkeypatch, release, moves):
    monkeypatch.setattr(renamed_keys, "RENAMED", {"site:sound": "hw:sound_model"})
    catalog = catalog_of(tmp_path, f"cloud: {{release: {release}}}", flavors(f="site:sound: ich6"))
    migration = run.migrate(catalog, MigrationRequest("renamed-keys", "expand"))
    assert (bool(migration.changes), bool(migration.left)) == (moves, not moves)


def random_catalog(rng):
    """Keys on several aggregates, several keys to a flavor, operators, and values whose trait names collide."""
    values = {"pool": ["a-b", "a_b", "A-B", "c", "c, a-b"], "gen": ["1", "2", "3"]}
    wanted = {"pool": ["a-b", "a_b", "A-B", "c", "<or> c <or> a_b", "s!= c", "<in> b"], "gen": ["2", ">= 2", "== 2"]}

    def pairs(choices, prefix=""):
        return ", ".join(f"{prefix}{key}: '{rng.choice(v)}'" for key, v in choices.items() if rng.random() < 0.7)

    yield "node_classes:\n  all: {hosts: ['h[0-5]'], hardware: {vcpus: 8, ram: 8192, disk: 100}}\naggregates:"
    for n in range(6):
        yield f"  a{n}: {{hosts: [h{n}, h{rng.randrange(6)}], metadata: {{{pairs(values)}}}}}"
    yield f"profiles:\n  p: {{extra_specs: {{{pairs(wanted, AGG)}}}}}\nflavors:"
    for n in range(6):
        more = rng.choice(["", "profiles: [p], ", "node_class: all, "])
        yield f"  f{n}: {{{SIZE}, {more}extra_specs: {{{pairs(wanted, AGG)}}}}}"


@pytest.mark.parametrize("seed", range(15))
def test_random_aggregate_specs_become_traits_with_the_same_hosts(tmp_path, seed):
    path = write_catalog(tmp_path, BY_AGGREGATE, "\n".join(random_catalog(random.Random(seed))))

    def hosts():
        catalog = load_catalog(path)
        scheduler = Scheduler(desired_cloud(catalog), catalog.scheduler)
        return {name: scheduler.reach(flavor).hosts for name, flavor in scheduler.cloud.flavors.items()}

    before = hosts()
    for name in ("expand", "contract"):
        result = stage(path, name)
        assert result["changes"]
        assert hosts() == before
        assert not stage(path, name)["changes"]
    assert {name for name in before if any(key.startswith(AGG) for key in specs(path, name))} == left(result).keys() - {
        "p"
    }


@pytest.mark.parametrize(
    ("form", "line"), [("shell", 'add_traits "$aggregate_1" CUSTOM_SSD'), ("markdown", "`CUSTOM_SSD`")]
)
def test_render_shows_the_traits_that_an_aggregate_lists(tmp_path, form, line):
    path = write_catalog(tmp_path, "aggregates: {ssd: {hosts: [a], traits: [CUSTOM_SSD]}}")
    assert line in flavorctl("render", path, "--format", form).out


def test_classes_that_would_share_a_trait_stay_and_are_told_why(tmp_path):
    classes = "node_classes: {ssd-1: {hosts: [a]}, ssd_1: {hosts: [b]}, hdd: {hosts: [c]}}\n"
    path = write_catalog(tmp_path, BY_AGGREGATE, classes, f"flavors: {{m1: {{{SIZE}, node_class: ssd-1}}}}\n")
    result = stage(path, "expand")
    assert "share the trait CUSTOM_NODE_CLASS_SSD_1 with ssd_1" in left(result)["ssd-1"]
    assert [note["name"] for note in result["changes"]] == ["hdd"]


def test_what_neutron_or_blazar_owns_is_not_changed(tmp_path):
    owned = """
node_classes: {free: {hosts: [b], aggregate: freepool}}
aggregates: {Neutron segment id 1: {hosts: [a], metadata: {pool: fast}}}
"""
    users = flavors(m1=f"'{AGG}pool': fast", **{"'reservation:1'": f"'{AGG}reservation': x"})
    result = stage(write_catalog(tmp_path, BY_AGGREGATE, owned, users), "expand")
    assert not result["changes"]
    assert {name: message.split()[-1] for name, message in left(result).items()} == {
        "free": "Blazar",
        "m1": "Neutron",
        "reservation:1": "Blazar",
    }


def test_the_next_command_stands_on_a_line_of_its_own(tmp_path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    path = write_catalog(tmp_path, BY_AGGREGATE, CLASSES)
    shown = flavorctl("migrate", path, "--to", "traits", "--stage", "expand").out
    assert f"    flavorctl migrate {path} --to traits --stage contract --live" in shown.splitlines()


def test_a_diff_does_not_send_the_user_straight_to_apply(tmp_path):
    path = write_catalog(tmp_path, BY_AGGREGATE, CLASSES)
    shown = flavorctl("migrate", path, "--to", "traits", "--stage", "expand", "--diff").err
    assert "Next, after a run without --diff" in shown
