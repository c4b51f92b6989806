"""The order of the rendered script. test_live.py runs it."""

import re

import pytest

from tests.driver import LAB_CLOUD, flavorctl, write_catalog

CATALOG = """
    node_classes:
      general: {hosts: [gen-1, both]}
      pinned: {hosts: [both], projects: [ml]}
    flavors:
      ours: {node_class: pinned, vcpus: 1, ram: 512, disk: 1, projects: [ml]}
      theirs: {node_class: pinned, vcpus: 1, ram: 512, disk: 1, public: false, manage_projects: false}
"""


def test_a_host_is_reserved_before_anything_draws_a_flavor_to_it(tmp_path):
    script = flavorctl("render", write_catalog(tmp_path, LAB_CLOUD, CATALOG), "--format", "shell").out
    steps = ("filter_tenant_id", 'add host "$aggregate_1" both', "node_class=general", '\nadd_traits "', "\nflavor=")
    assert sorted(steps, key=script.index) == list(steps)


def test_grants_that_are_managed_elsewhere_are_neither_made_nor_called_none(tmp_path):
    document = flavorctl("render", write_catalog(tmp_path, LAB_CLOUD, CATALOG)).out
    assert document.count("flavor set --project") == 1
    assert "managed elsewhere" in next(line for line in document.splitlines() if line.startswith("| `theirs`"))


@pytest.mark.parametrize(
    ("release", "projects", "needed"),
    [
        ("", "[ml]", ["2.100"]),
        ("release: 2024.2", "[ml]", ["2.96"]),
        ("release: 2024.1", "[ml]", []),
        ("", "[]", []),
    ],
)
def test_the_script_refuses_a_nova_that_would_ignore_its_tenant_keys(tmp_path, release, projects, needed):
    path = write_catalog(tmp_path, f"{LAB_CLOUD}  {release}", f"node_classes: {{c: {{projects: {projects}}}}}")
    assert re.findall(r"this script needs ([\d.]+)", flavorctl("render", path, "--format", "shell").out) == needed
