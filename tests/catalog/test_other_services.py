"""Neutron's and Blazar's flavors and aggregates are never changed or pruned, whatever a catalog or saved plan says."""

import json
from dataclasses import replace

import pytest

from flavorctl.catalog.other_services import owning_service
from flavorctl.cloud.snapshot import dump_snapshot
from flavorctl.model import Aggregate, Flavor
from flavorctl.plan.build import build_plan
from tests.builders.plans import bare_cloud, plan_of
from tests.driver import catalog_of, converge, errors, flavorctl, lint, write_catalog

UUID = "053b7925-9a89-4489-9992-e164c8cc8763"
SEGMENT = f"Neutron segment id {UUID}"
SMALL = "flavors: {small: {vcpus: 1, ram: 512, disk: 1}}"
HOSTS = frozenset({"h1", "h2"})
OWNED = [
    (Aggregate(SEGMENT, HOSTS), "Neutron"),
    (Aggregate("freepool", HOSTS), "Blazar"),
    (Aggregate(UUID, HOSTS, {"blazar:owner": "web"}), "Blazar"),
    (Aggregate(UUID, HOSTS, {"reservation": UUID}), "Blazar"),
    (Aggregate(UUID, HOSTS, availability_zone=f"blazar_{UUID}"), "Blazar"),
    (Flavor(f"reservation:{UUID}", 4, 4096, 10, id=UUID, public=False, projects=frozenset({"web"})), "Blazar"),
]


def cloud_with(*objects):
    flavors, aggregates = ({o.name: o for o in objects if isinstance(o, kind)} for kind in (Flavor, Aggregate))
    return replace(bare_cloud(), flavors=flavors, aggregates=aggregates)


def declaring(owned, more=""):
    if isinstance(owned, Flavor):
        return f"flavors: {{'{owned.name}': {{vcpus: 1, ram: 512, disk: 1, public: false, {more}}}}}"
    return f"aggregates: {{'{owned.name}': {{hosts: [h1], {more}}}}}"


@pytest.mark.parametrize(("owned", "service"), OWNED)
def test_it_is_not_pruned(tmp_path, owned, service):
    assert owning_service(owned) == service
    assert [change.name for change in plan_of(tmp_path, cloud_with(owned), SMALL, prune=True).changes] == ["small"]


@pytest.mark.parametrize(("owned", "service"), OWNED)
def test_a_catalog_that_declares_it_gets_an_error_and_no_change(tmp_path, owned, service):
    (tmp_path / "cloud.json").write_text(dump_snapshot(cloud_with(owned)))
    path = write_catalog(tmp_path, declaring(owned, "ignore: [owned-by-service]"))
    plan = flavorctl("plan", path, "--snapshot", tmp_path / "cloud.json", "--format", "json", status=1).json
    [found] = errors(plan["findings"])
    assert (found["rule"], plan["changes"]) == ("owned-by-service", [])
    assert f"belongs to {service}" in found["message"] and "delete the entry" in found["suggestion"]
    assert errors(lint(path, "--snapshot", tmp_path / "cloud.json")) == [found]


@pytest.mark.parametrize("owned", [OWNED[0][0], OWNED[1][0], OWNED[-1][0]], ids=lambda owned: owned.name[:8])
def test_no_script_creates_it(tmp_path, owned):
    path = write_catalog(tmp_path, declaring(owned))
    run = flavorctl("render", path, "--format", "shell", status=1)
    assert "owned-by-service" in run.err and not run.out
    assert " create -f value" not in flavorctl("render", path).out


def test_a_class_is_told_to_take_an_aggregate_of_its_own(tmp_path):
    catalog = catalog_of(tmp_path, "node_classes: {pool: {aggregate: freepool}}")
    [found] = build_plan(catalog, cloud_with(OWNED[1][0]))[1]
    assert "give the class pool an aggregate of its own" in found.suggestion


def test_a_sites_own_use_of_blazars_words_can_be_declared_but_is_not_pruned(tmp_path):
    cloud = cloud_with(Aggregate("team", metadata={"reservation": "a"}), Aggregate("Neutron agents"))
    plan = plan_of(tmp_path, cloud, "aggregates: {team: {metadata: {reservation: b}}, 'Neutron agents': {}}")
    assert [(change.action, change.name) for change in plan.changes] == [("update", "team")]
    assert plan_of(tmp_path, cloud, SMALL, prune=True).touched("aggregate") == {"Neutron agents"}


def test_many_segments_do_not_make_a_mass_prune_look_small(tmp_path):
    segments = (Aggregate(f"Neutron segment id {number}") for number in range(20))
    [guard] = plan_of(tmp_path, cloud_with(*segments, Aggregate("a"), Aggregate("b")), SMALL, prune=True).guards
    assert guard.message.startswith("2 of the cloud's 2 aggregates")


def test_neither_a_catalog_nor_a_plan_from_an_older_flavorctl_touches_a_segment(lab, tmp_path):
    lab.create_aggregate(SEGMENT, hosts=["gen-01", "gen-02"])
    stand_in = lab.create_aggregate("stand-in", hosts=["gen-01", "gen-02"])
    saved = tmp_path / "plan.json"
    flavorctl("plan", write_catalog(tmp_path, SMALL), "--prune", "--out", saved)
    assert {change["name"] for change in json.loads(saved.read_text())["changes"]} == {"small", stand_in["name"]}
    saved.write_text(saved.read_text().replace("stand-in", SEGMENT))
    lab.forget_requests()
    assert f"would change Neutron's aggregate {SEGMENT}" in flavorctl("apply", "--plan", saved, status=1).err
    path = write_catalog(tmp_path, f"aggregates: {{{SEGMENT}: {{hosts: [gen-01]}}}}")
    assert "owned-by-service" in flavorctl("apply", path, "--yes", status=1).out
    assert not lab.writes()

    converge(write_catalog(tmp_path, SMALL), "--prune")
    assert {name: sorted(each["hosts"]) for name, each in lab.aggregates().items()} == {SEGMENT: ["gen-01", "gen-02"]}
