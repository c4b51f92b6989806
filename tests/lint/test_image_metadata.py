import pytest

from tests.builders.lint_cases import AGG, FILTER, flavors, found, kinds, only, scheduler, spec

ISOLATION = "AggregateImagePropertiesIsolation"


def aggregate(metadata):
    return f"aggregates: {{paid: {{hosts: [h1], metadata: {{{metadata}}}}}}}"


def test_the_filter_with_only_a_sites_own_keys_gets_a_note(tmp_path):
    findings = found(tmp_path, scheduler(ISOLATION), aggregate("db_licence: paid"))
    assert kinds(findings) == [("note", "no-image-metadata")]
    assert "db_licence" in only(findings, "note", "no-image-metadata").message


@pytest.mark.parametrize(
    "parts",
    [
        (scheduler(), aggregate("db_licence: paid")),
        (scheduler(ISOLATION), aggregate("")),
        (scheduler(ISOLATION), aggregate("rack: r1, os_distro: windows")),
        (scheduler(ISOLATION, FILTER), aggregate("pool: a"), flavors(m=spec(AGG + "pool", "a"))),
    ],
)
def test_labels_and_keys_for_flavors_get_none(tmp_path, parts):
    assert "no-image-metadata" not in [one.rule for one in found(tmp_path, *parts)]


@pytest.mark.parametrize(
    ("namespace", "separator", "metadata", "expected"),
    [
        ("site", ".", "os_distro: windows", {"warning": "skips os_distro"}),
        ("site", ".", "os_distro: windows, site.os_type: linux", {"warning": "os_distro", "note": "site.os_type"}),
        ("os", "_", "os_distro: windows, hw_machine_type: q35", {"warning": "skips hw_machine_type"}),
        ("os", "_", "os_distro: windows, rack: r1", {}),
    ],
)
def test_the_filter_reads_only_its_namespace(tmp_path, namespace, separator, metadata, expected):
    option = "aggregate_image_properties_isolation_"
    config = scheduler(ISOLATION, **{f"{option}namespace": namespace, f"{option}separator": f"'{separator}'"})
    findings = [one for one in found(tmp_path, config, aggregate(metadata)) if one.rule == "no-image-metadata"]
    assert sorted(one.severity for one in findings) == sorted(expected)
    assert all(one.message.endswith(expected[one.severity]) for one in findings)
