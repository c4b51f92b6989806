"""Lint small catalogs, on their own or against a cloud that another catalog describes."""

from dataclasses import replace

from flavorctl.catalog.desired import desired_cloud
from flavorctl.catalog.load import load_catalog
from flavorctl.lint.run import lint
from tests.driver import catalog_of, write_catalog

FILTER = "AggregateInstanceExtraSpecsFilter"
TENANTS = "AggregateMultiTenancyIsolation"
AGG = "aggregate_instance_extra_specs:"
HARDWARE = "hardware: {vcpus: 16, ram: 64GiB, disk: 500}"


def scheduler(*filters, **options):
    settings = "".join(f", {name}: {value}" for name, value in options.items())
    names = ", ".join(
        dict.fromkeys(["ComputeFilter", "ServerGroupAntiAffinityFilter", "ServerGroupAffinityFilter", *filters])
    )
    return f"cloud: {{scheduler: {{enabled_filters: [{names}]{settings}}}}}"


def classes(general="", gpu=""):
    return f"""
    node_classes:
      general: {{hosts: [gen-01, gen-02], {HARDWARE}, {general}}}
      gpu: {{hosts: [gpu-01], {HARDWARE}, {gpu}}}
    """


def flavors(**fields):
    """Each flavor's fields as flow YAML, with small sizes for those that it leaves out."""
    lines = ["flavors:"]
    for name, text in fields.items():
        sizes = [size for size in ("vcpus: 2", "ram: 2048", "disk: 10") if size.split()[0] not in text]
        lines.append(f"  {name}: {{{', '.join([*sizes, text])}}}")
    return "\n".join(lines)


def specs(**pairs):
    return "extra_specs: {" + ", ".join(f'"{key}": "{value}"' for key, value in pairs.items()) + "}"


def spec(key, value):
    return specs(**{key: value})


def found(folder, *parts, cloud=None):
    return lint(load_catalog(write_catalog(folder, *parts)), cloud)


def kinds(findings):
    return sorted((one.severity, one.rule) for one in findings)


def only(findings, severity, rule):
    """The one finding of that severity, which is of that rule."""
    (one,) = [one for one in findings if one.severity == severity]
    assert one.rule == rule, one
    return one


def no_errors(findings):
    assert [one for one in findings if one.severity == "error"] == []
    return findings


def underlined(finding):
    """The text that a finding points at."""
    where = finding.location
    return where.source[where.column - 1 : where.end_column - 1].strip('"')


def cloud_of(folder, *parts, **changes):
    """The cloud that a catalog would make of its declared hosts, with the changes made to every node."""
    cloud = desired_cloud(catalog_of(folder, *parts))
    nodes = tuple(replace(node, unknown=frozenset(), **changes) for node in cloud.nodes)
    return replace(cloud, nodes=nodes, owned_traits=frozenset())
