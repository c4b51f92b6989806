"""Run the rendered commands with the real python-openstackclient and osc-placement."""

import os
import re
from pathlib import Path

import pytest
import yaml

from tests.builders.shell import CLIENTS, run_with_client
from tests.driver import LAB_CLOUD, flavorctl, write_catalog

AWKWARD = r"""
node_classes:
  gpu: {hosts: [gpu-01], exclusive: true, availability_zone: az 1, projects: [{name: web, domain: Default}, admin]}
aggregates:
  fast: {hosts: [gpu-01], traits: [CUSTOM_FAST]}
flavors:
  "it's $(touch owned) `id`":
    {id: a b, node_class: gpu, vcpus: 1, ram: 512, disk: 1, description: '-"x" \ $HOME', projects: [admin],
     extra_specs: {"x:a": "b=c; d", "x:empty": "", "hw:ours": 1}}
custom_keys: {"x:*": {}, "hw:ours": {}}
quotas: [{project: admin, cores: 7, ram: -1}]
"""


@pytest.mark.parametrize("client", CLIENTS)
def test_the_script_builds_the_catalog_and_the_placement_test_runs(lab, tmp_path, client):
    path = write_catalog(tmp_path, LAB_CLOUD + f'  release: "{lab.release.number}"', AWKWARD)
    before = set(lab.traits("gpu-01"))
    run_with_client(flavorctl("render", path, "--format", "shell").out, tmp_path, client=client)
    flavorctl("plan", path, "--check", "--prune")
    assert set(lab.traits("gpu-01")) > before and not (tmp_path / "owned").exists()

    tests = flavorctl("render", path).out.partition("## Placement tests")[2]
    [commands] = re.findall(r"```bash\n(.*?)```\n", tests, re.DOTALL)
    assert "gpu-01" in run_with_client(commands, tmp_path, client=client, IMAGE="tiny", OS_COMPUTE_API_VERSION="2.86")


@pytest.mark.parametrize("client", CLIENTS)
def test_the_script_for_unified_limits_and_an_older_release(lab, tmp_path, client):
    lab.cap_microversion("2.90")
    lab.configure(quota={"driver": "nova.quota.UnifiedLimitsDriver"})
    catalog = """
        cloud:
          quota_driver: unified_limits
          scheduler: {enabled_filters: [AggregateInstanceExtraSpecsFilter, AggregateMultiTenancyIsolation]}
          %s
        node_classes: {c: {hosts: [], pinning: aggregate, projects: [web, finance]}}
        quotas: [{project: web, resources: {VGPU: 2}}]
        """
    for_the_newest, for_yoga = (
        flavorctl("render", write_catalog(tmp_path, catalog % release), "--format", "shell").out
        for release in ("", "release: yoga")
    )
    refusal = run_with_client(for_the_newest, tmp_path, succeeds=False, client=client)
    assert "version is 2.90, and this script needs 2.100" in refusal and not lab.writes()
    run_with_client(for_yoga, tmp_path, client=client, SYSTEM_CLOUD="lab-system")
    flavorctl("plan", tmp_path, "--check")
    assert lab.keystone("GET", "/limits", cloud="lab-system")["limits"][0]["resource_limit"] == 2


def test_the_script_checks_the_cloud_and_leaves_no_flavor_without_its_specs(lab, proxy, tmp_path):
    auth_url = yaml.safe_load(Path(os.environ["OS_CLIENT_CONFIG_FILE"]).read_text())["clouds"]["lab"]["auth"][
        "auth_url"
    ]
    catalog = """
        cloud: {expect: {auth_url: "%s"}}
        flavors: {small: {vcpus: 1, ram: 512, disk: 1, extra_specs: {"hw_rng:allowed": true}}}
        """
    elsewhere, here = (
        flavorctl("render", write_catalog(tmp_path, catalog % url), "--format", "shell").out
        for url in ("https://keystone.example.org/v3", auth_url)
    )
    assert "cloud.expect wants" in run_with_client(elsewhere, tmp_path, succeeds=False) and not proxy.writes()
    proxy.inject(403, "POST", "/os-extra_specs$", times=None)
    run_with_client(here, tmp_path, succeeds=False)
    assert [write.method for write in proxy.writes()] == ["POST", "DELETE"] and not lab.flavors()
