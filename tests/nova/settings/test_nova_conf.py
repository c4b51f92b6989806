import pytest

from flavorctl.catalog.schema import catalog_schema
from flavorctl.errors import InputError
from flavorctl.nova.settings.nova_conf import read_nova_conf
from flavorctl.nova.settings.options import MAX_INTEGER, OPTIONS
from tests.builders.clouds_to_adopt import cloud_of, imported
from tests.driver import flavorctl

SECRETS = """\
[DEFAULT]
transport_url = rabbit://nova:hunter2$x@rabbit/
password = hunter2
[database]
connection = mysql://nova:hunter2@db/nova
"""


def read(folder, *texts, encoding="utf-8"):
    paths = [folder / f"{number}.conf" for number in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_bytes(text.encode(encoding))
    return read_nova_conf(paths)


def test_only_the_schedulers_options_and_the_quota_driver_are_copied(tmp_path):
    conf = f"""{SECRETS}
[Filter_Scheduler]
enabled_filters = ComputeFilter,
  NUMATopologyFilter,
ram_weight_multiplier = -1
host_subset_size = 2
host_subset_size = 3
image_properties_default_architecture =
[scheduler]
limit_tenants_to_placement_aggregate = On
workers = 8
[quota]
driver = nova.quota.UnifiedLimitsDriver
[pci]
alias = {{"name": "a100", "vendor_id": "hunter2"}}
alias = {{"name": "nic",
  "numa_policy": "socket"}}
[DEFAULT]
pci_alias = {{"name": "old"}}
"""
    catalog, report = imported(tmp_path, cloud_of(), conf)
    assert catalog.tree.get("cloud")["scheduler"] == {
        "enabled_filters": ["ComputeFilter", "NUMATopologyFilter"],
        "limit_tenants_to_placement_aggregate": True,
        "ram_weight_multiplier": -1,
        "host_subset_size": 3,
        "pci_aliases": {
            "old": {"device_type": "none"},
            "a100": {"device_type": "none"},
            "nic": {"device_type": "none", "numa_policy": "socket"},
        },
    }
    assert catalog.quota_driver == "unified_limits"
    assert "hunter2" not in catalog.root.read_text() + str(report)


def test_every_option_of_the_schema_can_be_copied(tmp_path):
    options = catalog_schema()["properties"]["cloud"]["properties"]["scheduler"]["properties"].copy()
    del options["filters_that_pass_all_hosts"]
    lines = [f"{schema['description'].split()[0]}\n{name} = 1" for name, schema in options.items()]
    catalog, _ = imported(tmp_path, cloud_of(), "\n".join([*lines, "[pci]", 'alias = {"name": "a"}']))
    assert catalog.tree.get("cloud")["scheduler"].keys() == options.keys()


def test_a_dollar_is_filled_in_from_copied_options(tmp_path):
    text = "[DEFAULT]\ndefault_availability_zone = az1\ndefault_schedule_zone = ${default_availability_zone}$$\\$"
    assert read(tmp_path, text).scheduler["default_schedule_zone"] == "az1$$"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("hunter2", "line 6 of .* is not nova.conf syntax"),
        ("[hunter2", "line 6 of .* is not nova.conf syntax"),
        ("[DEFAULT]\ndefault_schedule_zone = $password", "default_schedule_zone takes its value, with"),
        ("[DEFAULT]\ndefault_schedule_zone = ${database.connection}", "default_schedule_zone takes its value, with"),
        ("[DEFAULT]\ndefault_schedule_zone = az\n  password = hunter2", "default_schedule_zone is not a name"),
        ("[filter_scheduler]\nenabled_filters = A,\n  password = hunter2", "enabled_filters is not a list of names"),
        ("[filter_scheduler]\nhost_subset_size = hunter2", "host_subset_size is not a whole number"),
        ("[filter_scheduler]\nhost_subset_size = 0", "host_subset_size is not a whole number"),
        ("[filter_scheduler]\nram_weight_multiplier = nan", "ram_weight_multiplier is not a number"),
        ("[scheduler]\nimage_metadata_prefilter = true # hunter2", "image_metadata_prefilter is not true or false"),
        ("[DEFAULT]\ndefault_schedule_zone = az # hunter2", "default_schedule_zone is not a name"),
        ("[DEFAULT]\ndefault_schedule_zone = $default_schedule_zone", "default_schedule_zone takes its value, with"),
        ("[filter_scheduler]\navailable_filters = a.b\n  password = hunter2", "available_filters is not a name"),
        ("[filter_scheduler]\npci_weight_multiplier = -1", "pci_weight_multiplier is not a number in its range"),
        ("[pci]\nalias = hunter2", "alias of nova.conf is not a JSON object"),
    ],
)
def test_a_fault_is_named_without_quoting_the_file(tmp_path, text, message):
    with pytest.raises(InputError, match=message) as raised:
        read(tmp_path, SECRETS + text)
    assert "hunter2" not in f"{raised.value.message} {raised.value.fix}"


def test_an_option_that_nova_does_not_read_is_named_and_not_copied(tmp_path):
    conf = read(tmp_path, "[DEFAULT]\nscheduler_default_filters = A\n[scheduler]\nenabled_filters = B")
    assert conf.scheduler == {}
    assert sum("it reads [filter_scheduler] enabled_filters" in note for note in conf.notes) == 2


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_later_files_win_however_they_are_saved(tmp_path, encoding):
    first = "[filter_scheduler]\r\nenabled_filters = A\r\nhost_subset_size = 2\r\n"
    conf = read(tmp_path, first, "[filter_scheduler]\nenabled_filters = B", encoding=encoding)
    assert conf.scheduler == {"enabled_filters": ["B"], "host_subset_size": 2}


def test_an_option_in_capitals_is_named_and_not_copied(tmp_path):
    conf = read(tmp_path, "[quota]\nDriver = nova.quota.UnifiedLimitsDriver\n[scheduler]\ndriver = filter_scheduler")
    assert conf.quota_driver is None
    assert [note.rpartition("it reads ")[2] for note in conf.notes if "it reads" in note] == ["[quota] driver"]


def test_an_empty_file_does_not_pass_for_novas_defaults(tmp_path):
    with pytest.raises(InputError, match="no section"):
        read(tmp_path, "")


def test_the_options_are_those_of_the_catalogs_schema():
    properties = catalog_schema()["properties"]["cloud"]["properties"]["scheduler"]["properties"]
    assert properties.keys() == {"pci_aliases", "filters_that_pass_all_hosts", *(option.name for option in OPTIONS)}
    for option in OPTIONS:
        schema = properties[option.name]
        assert schema["description"].startswith(f"[{option.section}]"), option
        assert option.type == (schema["type"] if isinstance(schema["type"], str) else schema["type"][0]), option
        assert (schema.get("minimum"), schema.get("maximum", MAX_INTEGER)) == (option.minimum, MAX_INTEGER), option


@pytest.mark.parametrize(
    ("text", "zone"),
    [
        ("$default_availability_zone", "nova"),
        ("${DEFAULT.default_availability_zone}-b", "nova-b"),
        ("$image_properties_default_architecture", None),
        ("zone (a)", "zone (a)"),
        ("Zürich & Co, hall#2 $", "Zürich & Co, hall#2 $"),
    ],
)
def test_a_zone_is_read_as_nova_reads_it(tmp_path, text, zone):
    catalog, _ = imported(tmp_path, cloud_of(), f"[DEFAULT]\ndefault_schedule_zone = {text}")
    assert catalog.scheduler.default_schedule_zone == zone


def test_a_folder_stands_for_its_conf_files_in_order(tmp_path):
    with pytest.raises(InputError, match=r"no \*\.conf file"):
        read_nova_conf([tmp_path])
    for name in ("10-b.conf", "02-a.conf", "99.conf.bak", ".99.conf", "deep/99.conf"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f"[filter_scheduler]\nenabled_filters = {name}\navailable_filters = {name}")
    expected = {"enabled_filters": ["10-b.conf"], "available_filters": ["02-a.conf", "10-b.conf"]}
    assert read_nova_conf([tmp_path]).scheduler == expected


def test_an_empty_alias_line_is_named(tmp_path):
    assert any("empty [pci] alias" in note for note in read(tmp_path, "[pci]\nalias =").notes)


@pytest.mark.parametrize("release", ["2023.1", "2026.2"])
@pytest.mark.parametrize(("value", "status"), [("true", 0), ("false", 1)])
def test_an_old_option_with_the_value_that_nova_moves_to_passes_strict_lint(tmp_path, release, value, status):
    (tmp_path / "01.conf").write_text(f"[scheduler]\nquery_placement_for_availability_zone={value}")
    (tmp_path / "02.conf").write_text(f"[workarounds]\ndisable_fallback_pcpu_query={value}")
    (tmp_path / "flavors.yml").write_text("os_flavors: [{name: small, vcpus: 1, ram: 1024, disk: 10}]")
    source = ("--from", "ansible", tmp_path / "flavors.yml")
    flavorctl("import", *source, "--nova-conf", tmp_path, "--release", release, "--out", tmp_path / "out")
    findings = flavorctl("lint", tmp_path / "out", "--strict", "--format", "json", status=status).json["findings"]
    assert len(findings) == 2 * status


def test_the_options_of_moves_and_image_weights_are_copied_without_what_is_no_weight(tmp_path):
    (tmp_path / "nova.conf").write_text(
        "[DEFAULT]\nallow_resize_to_same_host = True\n[workarounds]\nskip_hypervisor_version_check_on_lm = yes\n"
        "[filter_scheduler]\nimage_props_weight_setting = os_distro=10, hw_machine_type=-0.5,\n  password=1234\n"
    )
    assert read_nova_conf([tmp_path / "nova.conf"]).scheduler == {
        "allow_resize_to_same_host": True,
        "skip_hypervisor_version_check_on_lm": True,
        "image_props_weight_setting": ["os_distro=10", "hw_machine_type=-0.5"],
    }
