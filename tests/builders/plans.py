"""Build small clouds in memory, and make plans for them without a lab."""

from dataclasses import replace

from flavorctl.catalog.desired import desired_cloud
from flavorctl.model import Cloud, Inventory, Node, Project, Provider, Server
from flavorctl.plan.build import build_plan
from tests.driver import catalog_of

PROJECTS = ("web", "ml", "hr")
FLAVORS = """
    flavors:
      small: {node_class: general, vcpus: 1, ram: 512}
      big: {node_class: gpu, vcpus: 8, ram: 512}
"""


def classes(general="h1, h2", gpu="h3, h4", more=""):
    return f"node_classes: {{general: {{hosts: [{general}]}}, gpu: {{hosts: [{gpu}], {more}}}}}"


def guards(plan):
    return [(guard.flag, guard.message) for guard in plan.guards]


def node(host, ram=65536):
    sizes = {"VCPU": 32, "MEMORY_MB": ram, "DISK_GB": 1000}
    inventories = {name: Inventory(total, total) for name, total in sizes.items()}
    return Node(host, Provider(f"{host}.test", inventories, uuid=f"uuid-{host}"))


def bare_cloud(hosts=("h1", "h2", "h3", "h4")):
    """Return a cloud that has hosts and projects, but no flavors or aggregates."""
    projects = {name: Project(name, name) for name in PROJECTS}
    return Cloud(nodes=tuple(map(node, hosts)), projects=projects, traits=frozenset(), servers=())


def after_apply(catalog, cloud, prune=False):
    """Return the cloud as it would be read once the catalog is applied."""
    desired = desired_cloud(catalog, cloud, prune=prune)
    flavors = {name: replace(flavor, id=flavor.id or f"id-{name}") for name, flavor in desired.flavors.items()}
    nodes = tuple(replace(old, root=new.root) for old, new in zip(cloud.nodes, desired.nodes, strict=True))
    return replace(desired, flavors=flavors, nodes=nodes, owned_traits=frozenset())


def cloud_of(folder, *parts, hosts=("h1", "h2", "h3", "h4")):
    """Return the cloud that results from applying a catalog made of the parts."""
    return after_apply(catalog_of(folder, *parts), bare_cloud(hosts))


def with_server(cloud, flavor, host, project="web", zone=None):
    embedded = replace(cloud.flavors[flavor], id=None, public=True, projects=frozenset())
    name = f"server-{len(cloud.servers)}"
    return replace(cloud, servers=(*cloud.servers, Server(name, name, project, embedded, host, zone=zone)))


def plan_of(folder, cloud, *parts, prune=False):
    plan, findings = build_plan(catalog_of(folder, *parts), cloud, prune=prune)
    assert not findings, findings
    return plan
