"""The clouds that the rules' examples describe in words, for those whose command reads cloud.json.

Each is built by a function of the example's catalog as it fails. The fixed example runs on the same cloud, unless
FIXED_CLOUDS has another for it, which is built from the fixed catalog.
"""

from dataclasses import replace

from flavorctl.apply.recovery_records import RecoveryRecord, to_parts
from flavorctl.catalog.desired import desired_cloud
from flavorctl.model import Flavor, Project, Quotas, Server
from flavorctl.plan.unfinished import Replacement
from tests.builders.clouds_to_adopt import DEFAULT_QUOTAS, ML, PROJECTS, WEB, aggregate, cloud_of, machine, node

GEN_01, GEN_02 = node("gen-01"), node("gen-02")
GPU_01, GPU_02 = (node(host, children=[{"VGPU": 4}]) for host in ("gpu-01", "gpu-02"))
M1_OLD = Flavor("m1.old", 1, 1024, 10, id="1")
M1_SMALL = Flavor("m1.small", 1, 2048, 20, id="2")
G1_LARGE = Flavor("g1.large", 8, 32768, 40, id="3", public=False, projects=frozenset({ML}))
RACK_A, RACK_B = aggregate("rack-a", ["gen-01"], zone="az1"), aggregate("rack-b", ["gen-02"], zone="az2")


def cloud(*objects, nodes=(GEN_01, GEN_02), servers=(), **fields):
    return cloud_of(*objects, nodes=nodes, servers=servers, **fields)


def having(*objects, **fields):
    """A cloud to which the catalog has not been applied."""
    return lambda catalog: cloud(*objects, **fields)


def applied(*objects, **fields):
    """A cloud to which the catalog has been applied, and in which the objects were then made or replaced."""

    def build(catalog):
        after = desired_cloud(catalog, cloud(**fields))
        return cloud(*after.flavors.values(), *after.aggregates.values(), *objects, **fields | {"nodes": after.nodes})

    return build


def with_root(host, **fields):
    return replace(host, root=replace(host.root, **fields))


def of_architecture(host, name):
    return replace(node(host), capabilities={"hypervisor_type": "QEMU", "cpu_info": {"arch": name}})


def servers_on(*hosts):
    return tuple(Server(f"id-{host}", "app", WEB, M1_SMALL, host, host) for host in hosts)


def limits(servers=10, cores=20, **fields):
    """Keystone's registered limits. By default they equal the quotas that Nova shows."""
    registered = {"class:VCPU": cores, "class:MEMORY_MB": 51200} | ({"servers": servers} if servers else {})
    return Quotas(nova={WEB: DEFAULT_QUOTAS | {"instances": servers}}, registered=registered, **fields)


CUT_SHORT = RecoveryRecord((Replacement(replace(M1_SMALL, ram=1024), M1_SMALL),))
WITH_GPU = (GEN_01, GEN_02, GPU_01)

CLOUDS = {
    "absent-host": having(nodes=[GEN_01]),
    "assertion-misses-successor": having(G1_LARGE),
    "assertion-not-checked": having(M1_OLD),
    "assertion-undecided": having(),
    "bare-metal-trait": having(nodes=[machine("ironic-01", "machine-1", "CUSTOM_METAL_LARGE")]),
    "cell-down": applied(nodes=(), down_cell_hosts=frozenset({"gen-01", "gen-02"})),
    "drift": applied(replace(M1_SMALL, extra_specs={"hw:watchdog_action": "reset"})),
    "exclusive-reached-by-unmanaged": having(M1_OLD, nodes=WITH_GPU),
    "foreign-flavor": applied(M1_OLD, nodes=WITH_GPU),
    "grant-ending": applied(),
    "hardware-differs": having(),
    "host-in-no-class": applied(),
    "host-in-no-zone": applied(),
    "host-in-two-classes": having(nodes=WITH_GPU),
    "leftover-aggregate": applied(aggregate("trial", ["gen-02"], {"trait:CUSTOM_TRIAL": "required"})),
    "limit-unregistered": having(quotas=limits(servers=0)),
    "limits-hidden": having(microversion="2.100", quotas=limits(hidden=frozenset({WEB}))),
    "member-out-of-service": applied(nodes=[GEN_01, replace(GEN_02, up=False)]),
    "members-differ": having(aggregate("rack-a", ["gen-01", "gen-02"])),
    "misspelt-old-name": having(M1_SMALL),
    "name-taken": having(M1_SMALL),
    "no-provider": having(nodes=[GEN_01, replace(with_root(GEN_02, inventories={}), has_provider=False)]),
    "project-rule-empty": having(projects=[Project(ML, "ml", tags=frozenset({"gpu"}))]),
    "quota-driver-mismatch": having(quotas=limits(cores=100)),
    "release-mismatch": having(),
    "selector-count": having(),
    "selector-uncertain": having(nodes=[GEN_01, node("gen-02", traits=["CUSTOM_RETIRING"])]),
    "several-architectures": having(nodes=[of_architecture("gen-01", "x86_64"), of_architecture("arm-01", "aarch64")]),
    "turns-public": having(G1_LARGE),
    "unfinished-apply": having(recovery_records=to_parts(CUT_SHORT, 1)),
    "unknown-host": having(nodes=[with_root(GEN_01, name="gen-01.example.org")]),
    "unknown-project": having(projects=[*PROJECTS, Project("f" * 32, "ml", "partners", "e" * 32)]),
    "unlisted-provider": having(unlisted_nodes=frozenset({"gen-03"})),
    "unreachable-member": applied(nodes=[GPU_01, node("gpu-02")]),
    "zone-in-use": having(RACK_A, servers=servers_on("gen-01")),
    "zone-knot": having(RACK_A, RACK_B, servers=servers_on("gen-01", "gen-02")),
    "zone-not-removable": having(RACK_A),
}

FIXED_CLOUDS = {
    "absent-host": having(),
    "cell-down": applied(),
    "foreign-flavor": applied(nodes=WITH_GPU),
    "leftover-aggregate": applied(),
    "limit-unregistered": having(quotas=limits()),
    "limits-hidden": having(microversion="2.100", quotas=limits()),
    "no-provider": having(),
    "unfinished-apply": applied(),
    "unlisted-provider": having(nodes=[GEN_01, GEN_02, node("gen-03")]),
    "unreachable-member": applied(nodes=[GPU_01, GPU_02]),
    "zone-in-use": having(RACK_A, servers=servers_on("gen-02")),
}
