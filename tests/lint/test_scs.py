import pytest

from flavorctl.catalog.scs_names import parse_name
from tests.driver import REPOSITORY, catalog_of, flavorctl, lint, write_catalog

SCS = "policy: {scs: true, ignore: [scs-mandatory]}\ncloud: {scheduler: {}}"
NAMES_ONLY = "policy: {scs: true, ignore: [scs-mandatory, scs-overpromise]}"


def found(path, prefix):
    return [(f["rule"], f["severity"]) for f in lint(path) if f["rule"].startswith(prefix)]


@pytest.mark.parametrize(
    "name",
    ["SCS-2Li-3.5uo", "SCS-2C-4-", "SCS-2C-4-n", "SCS-2C-4-3x10s_bms_z3", "SCS-8T-32-50p_kvm_hwv_i3hh_GNa-64h-24_ib"],
)
def test_valid_names(name):
    assert parse_name(name).text == name


@pytest.mark.parametrize(
    "name", ["SCS-2-4", "SCS-2iT-4", "SCS-2C-4ou", "SCS-2C-4-1.5n", "SCS-2C-4_hwv_xen", "SCS-2v-4"]
)
def test_invalid_names(tmp_path, name):
    path = write_catalog(tmp_path, SCS, f"flavors: {{{name}: {{vcpus: 2, ram: 4096}}}}")
    assert found(path, "scs") == [("scs-name", "error")]


@pytest.mark.parametrize(
    "extension",
    ["i9", "z7", "a6", "r1", "i3hhhh", "GNx", "GAa", "GN3", "GI5", "GA2.2", "GNa-14hhh", "gNa-14-6hhh", "i03"],
)
def test_an_extension_takes_only_the_values_of_the_standard(tmp_path, extension):
    (one,) = lint(write_catalog(tmp_path, NAMES_ONLY, f"flavors: {{SCS-2V-8_{extension}: }}"))
    assert (one["rule"], one["severity"]) == ("scs-name", "error")
    assert "there is no " in one["message"]


@pytest.mark.parametrize(
    "extension", ["i3", "i6hhh", "z0", "a5", "r", "rh", "GN", "GNu", "GNa-14h", "gNl-7hh-6h", "GA0.5", "GA3.1", "GI0.9"]
)
def test_a_listed_extension_is_valid(tmp_path, extension):
    assert lint(write_catalog(tmp_path, NAMES_ONLY, f"flavors: {{SCS-2V-8_{extension}: }}")) == []


@pytest.mark.parametrize(
    ("name", "specs", "fix"),
    [
        ("SCS-2V:8:20", "", "add the flavor SCS-2V-8-20, and retire"),
        ("SCS-2V:8:20-i3-GNa:14", "'scs:name-v1': 'SCS-2V:8:20-i3-GNa:14'", "add the flavor SCS-2V-8-20_i3_GNa-14,"),
        ("small", "'scs:name-v2': 'SCS-2V:8:20'", "write SCS-2V-8-20"),
        ("small", "'scs:name-v3': 'SCS-2V:8-i9'", "0 to 6"),
        ("SCS-2V-8-20", "'scs:name-v3': 'SCS-2V:8', 'scs:name-v4': SCS-2V-8", None),
    ],
)
def test_a_name_of_version_1_is_valid_only_as_an_alias(tmp_path, name, specs, fix):
    flavors = f"flavors: {{'{name}': {{vcpus: 2, ram: 8GiB, disk: 20, extra_specs: {{{specs}}}}}}}"
    findings = lint(write_catalog(tmp_path, NAMES_ONLY, flavors))
    assert [(one["rule"], fix in one["suggestion"]) for one in findings] == ([("scs-name", True)] if fix else [])


def test_the_name_gives_sizes_and_specs(tmp_path):
    catalog = catalog_of(
        tmp_path, SCS, "flavors: {SCS-2V-3.5-20s_GNa-64: , any: {extra_specs: {'scs:name-v2': SCS-1L-1}}}"
    )
    first, second = (declared.flavor for declared in catalog.flavors.values())
    assert [(f.vcpus, f.ram, f.disk) for f in (first, second)] == [(2, 3584, 20), (1, 1024, 0)]
    assert first.extra_specs == {
        "scs:name-v1": "SCS-2V:3.5:20s-GNa:64",
        "scs:name-v2": "SCS-2V-3.5-20s_GNa-64",
        "scs:cpu-type": "shared-core",
        "scs:disk0-type": "ssd",
    }


@pytest.mark.parametrize(
    ("name", "fields", "hardware", "severity"),
    [
        ("SCS-2L-4", "", "", None),
        ("SCS-2L-4", "ram: 8GiB", "", None),
        ("SCS-2L-4", "ram: 2GiB", "", "error"),
        ("SCS-2T-4", "", "", "error"),
        ("SCS-2L-4", "", "ratios: {ram: 1.5}", "error"),
        ("SCS-2L-4o", "", "ratios: {ram: 1.5}", None),
        ("SCS-2V-4", "", "ratios: {cpu: 3}", None),
        ("SCS-2V-4", "", "", "warning"),
        ("SCS-2V-4", "", "numa_cells: 1, threads_per_core: 2", "error"),
        ("SCS-2V-4", "", "ratios: {cpu: 8}", "error"),
        ("SCS-2C-4", "extra_specs: {'hw:cpu_policy': dedicated}", "dedicated_cpus: 8, numa_cells: 1", None),
        ("SCS-2C-4", "extra_specs: {'hw:cpu_policy': dedicated}", "traits: [HW_CPU_HYPERTHREADING]", "error"),
        ("SCS-2L-4-20s", "", "traits: [STORAGE_DISK_HDD]", "error"),
        ("SCS-2L-4-20p", "", "traits: [STORAGE_DISK_SSD]", None),
        ("SCS-2L-4_a", "", "capabilities: {cpu_info: {arch: x86_64}}", "error"),
        ("SCS-2L-4_GNa", "", "", "error"),
    ],
)
def test_promises(tmp_path, name, fields, hardware, severity):
    classes = f"node_classes: {{c: {{hosts: [h], hardware: {{vcpus: 16, ram: 64GiB, disk: 100, {hardware}}}}}}}"
    path = write_catalog(tmp_path, SCS, classes, f"flavors: {{{name}: {{node_class: c, {fields}}}}}")
    assert found(path, "scs") == ([("scs-overpromise", severity)] if severity else [])


def test_the_mandatory_set(tmp_path):
    text = (REPOSITORY / "catalogs/scs/catalog.yaml").read_text()
    (tmp_path / "catalog.yaml").write_text(text.replace("SCS-1V-8: {", "other: {vcpus: 1, ram: 1, "))
    assert "the mandatory SCS-1V-8" in flavorctl("lint", tmp_path, status=1).out
    (tmp_path / "catalog.yaml").write_text(text.replace("SCS-1V-8: {", "SCS-1V-8: {vcpus: 2, "))
    assert found(tmp_path, "scs") == [("scs-mandatory", "error")]
