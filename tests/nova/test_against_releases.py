"""Compare the data for each release with its first and last packages. The default release is the lab's to test."""

import re
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from flavorctl.lint.filters import check_option
from flavorctl.nova.keys.validation import nova_accepts
from flavorctl.nova.releases import DEFAULT_RELEASE, RELEASES, SUFFIXED_TENANT_KEYS
from flavorctl.nova.scheduler.filters.known import NOVA_FILTERS
from flavorctl.nova.settings.options import OPTIONS
from flavorctl.nova.settings.weighers import WEIGHERS
from tests.builders.key_probes import ask_nova, described, flavor_keys, probes, registered
from tests.lab import programs

pytestmark = pytest.mark.lab

FOLDER = programs.CACHE / "nova-releases"
# A release that is not listed here is tested against its first version alone.
LAST_VERSIONS = {
    int(version.partition(".")[0]): version
    for version in ("25.3.0", "26.3.0", "27.5.1", "28.3.1", "29.4.0", "30.3.0", "31.3.1", "32.2.1", "33.0.2")
}
OTHER_RELEASES = [release for release in RELEASES if release != DEFAULT_RELEASE]
each_release = pytest.mark.parametrize("release", OTHER_RELEASES, ids=lambda release: release.name)


def wheel(project, version):
    pattern = f"{project.replace('-', '_')}-{version}-*.whl"
    if not any(zipfile.is_zipfile(path) for path in FOLDER.glob(pattern)):
        options = ["--quiet", "--no-deps", "--only-binary=:all:", "--dest", FOLDER]
        subprocess.run([sys.executable, "-m", "pip", "download", *options, f"{project}=={version}"], check=True)
    return next(FOLDER.glob(pattern))


def read(path, pattern):
    with zipfile.ZipFile(path) as archive:
        return "\n".join(archive.read(name).decode() for name in archive.namelist() if re.fullmatch(pattern, name))


@pytest.fixture(scope="module")
def wheels():
    """For each release, the wheels of its first and last version."""
    firsts = {release.nova: f"{release.nova}.0.0" for release in OTHER_RELEASES}
    versions = [version for nova, first in firsts.items() for version in (first, LAST_VERSIONS.get(nova, first))]
    with ThreadPoolExecutor(2) as pool:
        distinct = list(dict.fromkeys(versions))
        by_version = dict(zip(distinct, pool.map(lambda version: wheel("nova", version), distinct), strict=True))
    paths = [by_version[version] for version in versions]
    return {release: paths[2 * i : 2 * i + 2] for i, release in enumerate(OTHER_RELEASES)}


@pytest.fixture(scope="module")
def answers(wheels):
    """What the validators of each of those say, with the oldest os-traits that the version allows."""
    paths = [path for pair in wheels.values() for path in pair]
    oldest = [re.search(r"os-traits ?\(?>=([\d.]+)", read(path, ".*-info/METADATA"))[1] for path in paths]
    pairs = [[str(path), str(wheel("os-traits", version))] for path, version in zip(paths, oldest, strict=True)]
    found = ask_nova(probes=probes(), wheels=pairs)
    return {release: found[2 * i : 2 * i + 2] for i, release in enumerate(OTHER_RELEASES)}


@each_release
def test_keys_types_choices_and_bounds(release, answers):
    first, last = (described(answer["validators"]) for answer in answers[release])
    assert registered(release) == {name: value for name, value in first.items() if last.get(name) == value}
    # The fix of the misspelt validators went into later point versions of two releases.
    changed = {name for name in first.keys() | last.keys() if first.get(name) != last.get(name)}
    topology = {f"hw:{order}_{part}" for order in ("cpu_max", "max_cpu") for part in ("sockets", "cores", "threads")}
    assert changed == (topology if release.nova in (30, 31) else set())


@each_release
def test_nova_accepts_is_true_exactly_where_every_point_version_agrees(release, answers):
    first, last = (answer["accepted"] for answer in answers[release])
    verdicts = zip(probes(), first, last, strict=True)
    assert [probe for probe, early, late in verdicts if nova_accepts(*probe, release) != (early and late)] == []


@each_release
def test_guest_keys_are_read_in_just_the_releases_that_the_records_name(release, wheels):
    source = read(wheels[release][0], r"nova/virt/(hardware|libvirt/driver|hyperv/constants)\.py")
    for key in flavor_keys():
        if key.owner == "Nova" and key.namespace in ("hw", "os", "hw_rng", "hw_video"):
            name = key.name.partition(":")[2].removesuffix(".{n}")
            named = re.search(rf"""['"]({key.namespace}:)?{name}['".]""", source) is not None
            assert named == (release.has(key) and not key.dead), key.name


@each_release
def test_filters_and_weighers(release, wheels):
    for path in wheels[release]:
        filters = re.findall(r"\nclass ([A-Z]\w+)", read(path, r"nova/scheduler/filters/[a-z]\w+\.py"))
        weighers = re.findall(r"\nclass ([A-Z]\w+)", read(path, r"nova/scheduler/weights/[a-z]\w+\.py"))
        assert set(filters) == {known.name for known in NOVA_FILTERS if release.has(known)}
        assert set(weighers) == {known.name for known in WEIGHERS if known.first <= release.nova}


@each_release
def test_options(release, wheels):
    """An option that was backported to a release's later versions counts as one of that release."""
    files = r"nova/conf/(scheduler|workarounds|availability_zone|pci|compute)\.py"
    source = "".join(read(path, files) for path in reversed(wheels[release]))
    declared = dict(re.findall(r"""Opt\(\s*['"](\w+)['"](.*?)help=""", source, re.DOTALL))
    stems = [weigher.multiplier for weigher in WEIGHERS if weigher.stem != "metrics"]
    for name in {option.name for option in OPTIONS} | set(stems):
        expected = ["deprecated-option"] * ("deprecated_for_removal" in declared.get(name, ""))
        found = [problem.rule.id for problem in check_option(name, release)]
        assert found == (expected if name in declared else ["unavailable-option"]), name


@each_release
def test_suffixed_tenant_keys_are_read_from_dalmatian(release, wheels):
    for path in wheels[release]:
        source = read(path, "nova/scheduler/filters/aggregate_multitenancy_isolation.py")
        assert ("startswith" in source) == SUFFIXED_TENANT_KEYS.is_in(release.nova), path.name


@each_release
def test_the_highest_microversion(release, wheels):
    source = read(wheels[release][0], "nova/api/openstack/api_version_request.py")
    assert re.search(r"""_MAX_API_VERSION = ['"]([\d.]+)""", source)[1] == release.microversion
