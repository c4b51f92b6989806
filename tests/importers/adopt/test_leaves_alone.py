"""Import another tool's file, apply, and find everything that the file could not state as it was."""

import pytest

from tests.builders.other_tools import imported
from tests.driver import converge

SIZES = {"vcpus": 1, "ram": 512, "disk": 1}
REQUIRES_FAST = {"trait:CUSTOM_FAST": "required"}
SPECS = {"site:secret": "hunter2", "group_policy": "none", **REQUIRES_FAST}
ROW = {"Name": "private", "RAM": 512, "Disk": 1, "Ephemeral": 0, "VCPUs": 1, "Is Public": False, "Swap": 0}


def resource(kind, **attributes):
    return {"mode": "managed", "type": f"openstack_{kind}", "name": "a", "instances": [{"attributes": attributes}]}


def hypervisor(name, *aggregates):
    return {"kind": "Hypervisor", "metadata": {"name": name}, "status": {"aggregates": list(aggregates)}}


FILES = {
    "openstack": [ROW | {"Properties": SPECS}],
    "osism": {
        "mandatory": [
            {"name": "private", "cpus": 1, "ram": 512, "disk": 1, "public": False, "site:secret": None, **REQUIRES_FAST}
        ]
    },
    "stackhpc": {
        "os_flavors": [
            {"name": "private", **SIZES, "is_public": False, "extra_specs": SPECS | {"site:secret": "{{ v }}"}}
        ],
        "os_host_aggregates": [
            {"name": "rack"},
            {"name": "fast", "hosts": ["nvme-01", "nvme-02"], "metadata": REQUIRES_FAST},
            {"name": "keyed", "hosts": "{{ groups.compute }}", "metadata": {"key": "{{ v }}"}},
        ],
    },
    "terraform": {
        "version": 4,
        "resources": [
            resource("compute_flavor_v2", name="private", **SIZES, extra_specs=SPECS),
            resource("compute_aggregate_v2", name="rack"),
            resource("compute_aggregate_v2", name="fast", hosts=["nvme-01", "nvme-02"], metadata=REQUIRES_FAST),
        ],
    },
    "hypervisor-crd": {
        "kind": "List",
        "items": [
            hypervisor("gen-01", "rack", {"name": "keyed", "metadata": {"key": "stale"}}),
            hypervisor("gen-02", {"name": "keyed", "metadata": {"key": "older"}}),
        ],
    },
}


@pytest.mark.parametrize("form", FILES)
def test_apply_after_import_changes_nothing_that_the_file_could_not_state(lab, tmp_path, form):
    lab.add_traits("nvme-01", "CUSTOM_FAST")
    lab.add_traits("gen-03", "CUSTOM_FAST")
    lab.create_flavor("private", id="42", extra_specs=SPECS, projects=["web", "finance"], description="By hand")
    lab.create_aggregate("rack", ["gen-01"], {"filter_tenant_id": lab.project_id("web")}, zone="az1")
    lab.create_aggregate("fast", ["nvme-01", "nvme-02"], REQUIRES_FAST)
    lab.create_aggregate("keyed", ["gen-01", "gen-02"], {"key": "value"})
    names = list(lab.aggregates())

    def state():
        aggregates = lab.aggregates()
        traits = {host: "CUSTOM_FAST" in lab.traits(host) for host in ("nvme-01", "nvme-02", "gen-03")}
        return lab.flavors(), lab.flavor_access("private"), [aggregates[name] for name in names], traits

    before = state()
    catalog = imported(tmp_path, form, FILES[form]).catalog
    assert "private" in catalog.flavors or "rack" in catalog.aggregates
    converge(tmp_path / "out")
    assert state() == before


def test_what_a_file_does_state_is_applied(lab, tmp_path):
    lab.create_flavor("private", extra_specs={"site:old": "x"}, projects=["finance"], description="By hand")
    flavor = {"name": "private", **SIZES, "is_public": False, "project": ["web"], "extra_specs": {"site:new": "y"}}
    unreadable = {"name": "odd", **SIZES, "ram": "{{ v }}"}
    rack = {"name": "rack", "availability_zone": "az1", "hosts": ["gen-01"]}
    lab.create_flavor("odd")
    imported(tmp_path, "stackhpc", {"os_flavors": [flavor, unreadable], "os_host_aggregates": [rack]})
    converge(tmp_path / "out", "--prune")
    flavors = lab.flavors()
    assert (flavors["private"]["extra_specs"], flavors["private"]["description"]) == ({"site:new": "y"}, "By hand")
    assert lab.flavor_access("private") == {lab.project_id("web")} and "odd" in flavors
    assert lab.aggregates()["rack"]["availability_zone"] == "az1"


@pytest.mark.parametrize(
    ("form", "content"),
    [
        *((form, FILES[form]) for form in ("openstack", "osism", "hypervisor-crd")),
        ("stackhpc", {"os_flavors": FILES["stackhpc"]["os_flavors"]}),
        ("terraform", {"version": 4, "resources": [resource("compute_aggregate_v2", name="rack")]}),
    ],
)
def test_prune_spares_the_kind_that_the_file_says_nothing_about(lab, tmp_path, form, content):
    lab.create_flavor("private", public=False, **SIZES)
    lab.create_aggregate("rack", hosts=["gen-01"], zone="az1")
    lab.add_traits("nvme-01", "CUSTOM_FAST")
    imported(tmp_path, form, content)
    converge(tmp_path / "out", "--prune", "--allow-mass-prune")
    assert list(lab.flavors()) == ["private"] and "rack" in lab.aggregates()
