from dataclasses import replace

import pytest

from flavorctl.errors import InputError
from flavorctl.model import Project, Provider, Server
from flavorctl.nova.settings.scheduler import SchedulerConfig
from flavorctl.simulate import lookup
from tests.builders.nodes import aggregate, cloud, flavor, machine, node
from tests.driver import catalog_of

CLOUD = cloud(
    [
        replace(node("gen-01"), root=Provider("gen-01.example.org")),
        node("gen-02"),
        machine("ironic", "4f2c", "CUSTOM_GOLD", capabilities={"hypervisor_type": "ironic"}),
    ],
    aggregate("east", "gen-01 gone", zone="east"),
    idle_hosts=frozenset({"spare"}),
    flavors={"m1.small": flavor(name="m1.small", id="7")},
    projects={"p": Project("p", "web"), "q": Project("q", "ml", "east"), "r": Project("r", "ml", "west")},
    servers=tuple(
        Server(*fields, flavor()) for fields in (("a1f0-1", "db", "p"), ("b2e1-2", "db", "q"), ("c3d2-3", "mail", "p"))
    ),
)


def find_zone(a_cloud, name):
    return lookup.find_hosts_of_zone(a_cloud, name, SchedulerConfig())


def test_things_are_found_by_each_of_their_names():
    assert lookup.find_server(CLOUD, "mail") == lookup.find_server(CLOUD, "C3D2-3") == CLOUD.servers[2]
    assert lookup.find_host(CLOUD, "gen-01.example.org") == lookup.find_host(CLOUD, "gen-01") == "gen-01"
    assert lookup.find_flavor(CLOUD, "7").name == "m1.small"
    assert lookup.find_project_id(CLOUD, "ml@west") == "r"
    assert (find_zone(CLOUD, "east"), find_zone(CLOUD, "nova")) == ({"gen-01"}, {"gen-02", "ironic"})


@pytest.mark.parametrize(
    ("find", "name", "words"),
    [
        (lookup.find_server, "db", "2 servers are named db, so give an id: a1f0-1 (project web), b2e1-2 (project ml@"),
        (lookup.find_server, "Mail", "did you mean mail?"),
        (lookup.find_server, "b2", "did you mean b2e1-2?"),
        (lookup.find_server, "", "openstack server list"),
        (lookup.find_host, "gen", "did you mean gen-01 or gen-02?"),
        (lookup.find_host, "gen-02.long.example.org", "did you mean gen-02?"),
        (lookup.find_host, "spare", "has no node"),
        (lookup.find_host, "4f2c", "its compute service is ironic"),
        (find_zone, "eats", "did you mean east?"),
        (find_zone, "az9", "the zones are east, nova"),
        (lookup.find_flavor, "m1.smal", "did you mean m1.small?"),
        (lookup.find_project_id, "ml", "ambiguous, so give its domain: ml@east, ml@west"),
        (lookup.find_project_id, "wbe", "did you mean web?"),
    ],
)
def test_a_wrong_name_gets_one_line(find, name, words):
    with pytest.raises(InputError) as caught:
        find(CLOUD, name)
    assert words in caught.value.message and caught.value.fix is None


def test_a_wrong_class_gets_the_near_matches(tmp_path):
    with pytest.raises(InputError, match="did you mean general"):
        lookup.find_node_class(catalog_of(tmp_path, "node_classes: {general: {hosts: [a]}}"), "generel")


def test_a_name_that_the_source_cannot_have_is_explained():
    nameless = replace(CLOUD, servers=tuple(replace(server, name=server.id) for server in CLOUD.servers))
    with pytest.raises(InputError, match="--server-names"):
        lookup.find_server(nameless, "mail")
    with pytest.raises(InputError, match="a cell that is down"):
        lookup.find_server(replace(CLOUD, down_cell_hosts=frozenset({"far"})), "mails")


def test_a_near_match_is_found_among_many_names():
    assert lookup.near_matches("vm-o4711", (f"vm-{number:05}" for number in range(6000)))[0] == "vm-04711"
