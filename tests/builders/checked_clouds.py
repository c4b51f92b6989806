"""A catalog with the healthy cloud that it makes, edits to that cloud, and `check` on the two."""

from dataclasses import replace

from flavorctl.catalog.desired import desired_cloud
from flavorctl.catalog.load import load_catalog
from tests.builders.clouds_to_adopt import cloud_of, node, save
from tests.driver import LAB_CLOUD, flavorctl, write_catalog

HOSTS = ("gen-01", "gen-02", "gen-03", "gpu-01", "gpu-02")
SIZES = "vcpus: 1, ram: 1024, disk: 10"


def sections(general="", gpu="", classes="", flavors=""):
    return f"""
    node_classes:
      general: {{hosts: ["gen-[01-03]"], {general}}}
      gpu: {{hosts: ["gpu-[01-02]"], exclusive: true, {gpu}}}
      {classes}
    flavors:
      m1: {{{SIZES}, node_class: general, extra_specs: {{"hw_rng:allowed": "true"}}}}
      g1: {{{SIZES}, node_class: gpu, projects: [ml]}}
      {flavors}
    """


class CheckedCloud:
    """`apply` writes the catalog and lays it over the cloud. `write` changes only the catalog."""

    def __init__(self, folder, *parts, nodes=(), scheduler=LAB_CLOUD):
        self.folder, self.scheduler = folder, scheduler
        given = {each.host for each in nodes}
        self.cloud = cloud_of(nodes=[*(node(host) for host in HOSTS if host not in given), *nodes])
        self.apply(*parts or [sections()])

    def write(self, *parts):
        self.path = write_catalog(self.folder, self.scheduler, *parts)

    def apply(self, *parts):
        self.write(*parts)
        self.cloud = replace(desired_cloud(load_catalog(self.path), self.cloud), owned_traits=frozenset())

    def put(self, *objects):
        """Add or replace flavors and aggregates, and keep Placement in step."""
        cloud = self.cloud
        made = cloud_of(*cloud.flavors.values(), *cloud.aggregates.values(), *objects, nodes=cloud.nodes)
        self.cloud = replace(cloud, flavors=made.flavors, aggregates=made.aggregates, nodes=made.nodes)

    def edit_flavor(self, name, **fields):
        self.put(replace(self.cloud.flavors[name], **fields))

    def edit_aggregate(self, name, **fields):
        self.put(replace(self.cloud.aggregates[name], **fields))

    def edit_hosts(self, *hosts, traits=None, **fields):
        def edited(one):
            return replace(one, root=one.root if traits is None else replace(one.root, traits=traits), **fields)

        nodes = tuple(edited(one) if one.host in hosts else one for one in self.cloud.nodes)
        self.cloud = replace(self.cloud, nodes=nodes)

    def run(self, *arguments, command="check", status=0):
        state = ("--state-dir", self.folder / "state") * (command != "lint")
        snapshot = save(self.folder, self.cloud)
        return flavorctl(command, self.path, "--snapshot", snapshot, *state, *arguments, status=status)

    def findings(self, status=0):
        return self.run("--format", "json", status=status).json["findings"]

    def only(self, severity, rule, status):
        """Check that there is just this one finding, and return it."""
        findings = self.findings(status)
        assert [(found["severity"], found["rule"]) for found in findings] == [(severity, rule)], findings
        return findings[0]

    def assert_quiet(self):
        assert self.run("--format", "json").json == {"findings": [], "changes": []}
        assert "unused-ignore" not in self.run(command="lint").out + flavorctl("lint", self.path).out
