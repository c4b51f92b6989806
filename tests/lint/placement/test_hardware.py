import pytest

from tests.builders.lint_cases import cloud_of, flavors, found, only, spec, underlined

SIZES = "vcpus: 16, ram: 64GiB, disk: 500"


def differences(folder, declared, real, flavor=""):
    def hosts(hardware):
        return f"node_classes: {{c: {{hosts: [h1, h2], hardware: {{{hardware}}}}}}}"

    cloud = cloud_of(folder, hosts(real))
    return found(folder, hosts(declared), flavors(m=f"node_class: c, {flavor}"), cloud=cloud)


@pytest.mark.parametrize(
    ("declared", "real", "field", "words"),
    [
        (SIZES, SIZES.replace("16", "8"), "vcpus", "vcpus is 16, but the cloud reports 8 for h[1-2]"),
        (SIZES, SIZES.replace("64", "32"), "ram", "reports 32768 MiB"),
        (SIZES + ", ratios: {cpu: 2}", SIZES, "cpu", "ratios.cpu is 2, but the cloud reports 4"),
        (SIZES + ", traits: [STORAGE_DISK_SSD]", SIZES, "traits", "STORAGE_DISK_SSD"),
        (
            SIZES + ", devices: [{resources: {VGPU: 8}}]",
            SIZES + ", devices: [{resources: {VGPU: 4}, count: 2}]",
            "devices",
            "8 of VGPU, but the cloud reports 2 x 4",
        ),
        (
            SIZES + ", capabilities: {cpu_info: {arch: aarch64}}",
            SIZES + ", capabilities: {cpu_info: {arch: x86_64}}",
            "arch",
            "x86_64",
        ),
    ],
)
def test_a_contradiction_is_one_warning_on_its_field(tmp_path, declared, real, field, words):
    flavor = spec("resources:VGPU", "1") if field == "devices" else ""
    warning = only(differences(tmp_path, declared, real, flavor), "warning", "hardware-differs")
    assert underlined(warning) == field
    assert words in warning.message


def test_what_firmware_keeps_and_what_is_left_unsaid_are_no_contradiction(tmp_path):
    assert differences(tmp_path, "vcpus: 16, ram: 64GiB", "vcpus: 16, ram: 64200, disk: 9000") == []


def test_a_default_that_the_cloud_contradicts_is_a_note(tmp_path):
    findings = differences(tmp_path, SIZES, SIZES + ", reserved: {ram: 4GiB}")
    assert "512 MiB by default" in only(findings, "note", "hardware-differs").message


def test_an_unlisted_trait_matters_only_once_a_flavor_names_it(tmp_path):
    real = SIZES + ", traits: [STORAGE_DISK_SSD]"
    assert differences(tmp_path, SIZES, real) == []
    only(differences(tmp_path, SIZES, real, spec("trait:STORAGE_DISK_SSD", "required")), "warning", "hardware-differs")


def test_the_disk_that_an_image_cache_reserves_is_no_contradiction(tmp_path):
    declared = SIZES + ", reserved: {disk: 3}"
    assert differences(tmp_path, declared, SIZES + ", reserved: {disk: 12}") == []
    warning = only(differences(tmp_path, declared, SIZES + ", reserved: {disk: 100}"), "warning", "hardware-differs")
    assert "reserved.disk is 3 GiB" in warning.message


def test_the_traits_that_the_driver_derives_need_not_be_listed(tmp_path):
    real = SIZES + ", traits: [HW_CPU_X86_AVX2]"
    assert differences(tmp_path, SIZES + ", threads_per_core: 2", real, spec("trait:HW_CPU_X86_AVX2", "required")) == []
