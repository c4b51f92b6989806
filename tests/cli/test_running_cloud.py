"""Where the commands about a running cloud get their settings and their cloud."""

import click
import pytest
from click.testing import CliRunner

from flavorctl.cli import running_cloud
from flavorctl.cloud.snapshot import dump_snapshot
from flavorctl.errors import InputError
from flavorctl.model import Quotas
from tests.builders.nodes import cloud, node
from tests.driver import flavorctl, write_catalog

CATALOG = """\
node_classes: {general: {hosts: [a], hardware: {vcpus: 16, ram: 64GiB, disk: 100, numa_cells: 2}}}
flavors: {new: {vcpus: 1, ram: 512}}
"""


@pytest.fixture
def snapshot(tmp_path):
    saved = cloud([node("a")], microversion="2.90", servers=(), quotas=Quotas(used={"p": {"cores": 3}}))
    (tmp_path / "cloud.json").write_text(dump_snapshot(saved))
    return tmp_path / "cloud.json"


def read(*arguments, **keywords):
    @click.command()
    @running_cloud.input_options
    def command(given):
        return running_cloud.read_running_cloud(given, **keywords)

    words = list(map(str, arguments))
    return CliRunner().invoke(command, words, standalone_mode=False, catch_exceptions=False).return_value


def test_nova_conf_stands_in_for_a_catalog(tmp_path, snapshot):
    conf = tmp_path / "nova.conf"
    conf.write_text(
        "[DEFAULT]\ndefault_schedule_zone = Zürich: 1\n[filter_scheduler]\nenabled_filters = ComputeFilter\n"
        "[quota]\ndriver = nova.quota.UnifiedLimitsDriver\n",
        encoding="utf-8",
    )
    result = read("--nova-conf", conf, "--snapshot", snapshot)
    config = result.catalog.scheduler
    assert (config.enabled_filters, config.default_schedule_zone, config.nova) == (("ComputeFilter",), "Zürich: 1", 25)
    assert (result.catalog.quota_driver, result.notes) == ("unified_limits", ())
    assert "Nova's defaults" in read("--snapshot", snapshot).notes[0]
    with pytest.raises(click.UsageError, match="either PATH or --nova-conf"):
        read(write_catalog(tmp_path, CATALOG), "--nova-conf", conf)


def test_the_cloud_as_it_is_takes_only_hardware_from_the_catalog(tmp_path, snapshot):
    path = write_catalog(tmp_path, CATALOG)
    as_it_is, planned = (read(path, "--snapshot", snapshot, as_planned=each).cloud for each in (False, True))
    assert (list(as_it_is.flavors), list(planned.flavors), as_it_is.aggregates) == ([], ["new"], {})
    assert len(as_it_is.nodes[0].numa_cells) == len(planned.nodes[0].numa_cells) == 2
    assert planned.quotas.used == {"p": {"cores": 3}}


def test_a_source_without_servers_does_only_where_they_are_not_required(tmp_path, snapshot):
    snapshot.write_text(dump_snapshot(cloud([node("a")])))
    with pytest.raises(InputError, match="no list of servers"):
        read("--snapshot", snapshot)
    assert read(write_catalog(tmp_path, CATALOG), servers="if known").source_description == "declared hardware"


def test_a_very_small_multiplier_of_nova_conf_stays_a_number(tmp_path, snapshot):
    conf = tmp_path / "nova.conf"
    conf.write_text("[filter_scheduler]\nram_weight_multiplier = 0.00001\n")
    weighers = read("--nova-conf", conf, "--snapshot", snapshot).catalog.scheduler.weighers
    assert float(weighers["ram_weight_multiplier"]) == 0.00001


@pytest.mark.parametrize("command", [["capacity"], ["simulate", "--boot", "new=1"]])
@pytest.mark.parametrize("option", ["--project", "--zone"])
def test_an_empty_name_does_not_pass_for_leaving_the_option_out(tmp_path, command, option):
    assert "the name is empty" in flavorctl(*command, write_catalog(tmp_path, CATALOG), option, "", status=2).err


def test_a_project_that_the_catalog_does_not_name_gets_a_note(tmp_path):
    run = flavorctl("simulate", write_catalog(tmp_path, CATALOG), "--boot", "new=1", "--project", "wbe")
    assert "the catalog does not name the project wbe" in run.text
