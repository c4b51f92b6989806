"""Compare the records of keys and filters with the lab's Nova. Every difference is listed here, with its reason."""

import re

import pytest

from flavorctl.lint.keys import syntax
from flavorctl.lint.keys.expressions import check_expression
from flavorctl.lint.keys.extra_specs import check_specs
from flavorctl.nova.hints import parse_hints, request_hints
from flavorctl.nova.keys.known import lookup
from flavorctl.nova.keys.records import NOVA
from flavorctl.nova.keys.validation import nova_accepts
from flavorctl.nova.names import custom_name
from flavorctl.nova.releases import find_release
from flavorctl.nova.scheduler.filters.known import NOVA_FILTERS
from flavorctl.nova.settings.weighers import WEIGHERS
from flavorctl.nova.standard_names import first_release, standard_traits
from tests.builders.key_probes import ask_nova, described, example, flavor_keys, probes, registered
from tests.lab import choice, programs

pytestmark = pytest.mark.lab

RELEASE = find_release(choice.RELEASE)

LIMITS = {"hw:cpu_max_sockets", "hw:cpu_max_cores", "hw:cpu_max_threads"}
# The lab's Nova validates these, but the release's first version or its oldest os-traits does not know them. They
# are written unvalidated.
MAYBE_UNKNOWN = {
    "2025.1": {*LIMITS, "trait:HW_PCI_ONE_TIME_USE"},
    "2026.2": {"trait:HW_NVME_BES", "trait:HW_NVME_CES", "trait:HW_NVME_WZS"},
}.get(RELEASE.number, set())

# Lint accepts these and the validator does not. The same goes for the keys of Ironic and the forks.
NOVA_TOO_STRICT = {
    "yoga": {"os:secure_boot", *LIMITS},
    "2024.1": {"hw:maxphysaddr_mode", "hw:maxphysaddr_bits", "os:secure_boot", *LIMITS},
}.get(RELEASE.number, {"hw:maxphysaddr_mode", "hw:maxphysaddr_bits", "os:secure_boot"})

# The validator accepts these, and they fail at boot or do nothing.
NOVA_TOO_LOOSE_VALUES = {
    "hw:mem_page_size": {"1G", "4kB", "2Mb", "2Mbit", "9B"},
    "resources:VCPU": {"-1"},
    "pci_passthrough:alias": {"a:0", "a,b:1", "a:1, :2"},
    **{key: {"3-1", "1-2-3"} for key in ("hw:numa_cpus.1", "hw:cpu_dedicated_mask", "hw:cpu_realtime_mask")},
}
# The same goes for these keys, whatever the value, and for the dead capabilities and the removed keys.
NOVA_TOO_LOOSE_KEYS = {
    *("HW:cpu_policy", "hww:cpu_policy", "hw_cpu_policy", "hw:numa_cpusX0", "hw:numa_mem.01"),
    *("traits:CUSTOM_X", "resource:VGPU"),
}

TEXTS = ["a", "a b", " a", "a ", "", "a/b,c", "a:b", "é", "a\tb", "a\nb", "a\u00a0b", "a\u00a0", "a\u200bb", "a\u2028b"]
TEXTS += ["\U0001f600", "a" * 255, "a" * 256, "1.5_x-y"]
NAME_CHECKS = {
    "name": syntax.check_flavor_name,
    "id": syntax.check_flavor_id,
    "description": syntax.check_description,
    "aggregate": syntax.check_aggregate_name,
    "zone": syntax.check_zone,
}
UUID = "0a1b2c3d-0000-4000-8000-0123456789ab"
HINTS = [f"group={UUID}", f"same_host={UUID}", f"different_host={UUID},{UUID[:-1]}c", "build_near_host_ip=10.0.0.1"]
HINTS += ["cidr=/24", 'query=["=", "$host", "a"]', "target_cell=a", "different_cell=a", "different_cell=b"]
DOCUMENTS = [(schema, text) for schema in NAME_CHECKS for text in TEXTS]
DOCUMENTS += [("specs", {text: "1"}) for text in TEXTS] + [("hints", request_hints(parse_hints(HINTS, None)))]

HOST_VALUES = ["4", "5", "6"]
VALID = [">= 5", "<= 5", "== 5", "!= 5", "s== 5", "s!= 5", "<in> 5", "<all-in> 5", "<or> 4 <or> 6", "5"]
BROKEN = {"> 5": False, ">=5": False, "=> 5": False, ">=": False, "<OR> 5": False, "4 <or> 5": False}
BROKEN |= {"<or>": "raises", ">= 5GB": "raises", "!= gpu": "raises", "<or> 1 5": False, "s== 1 5": False}
CLASSES = ["gpu--a100.large", "CUSTOM_X", "straße 1", "-a-"]


@pytest.fixture(scope="module")
def nova():
    expressions = [*VALID, *BROKEN]
    answer = ask_nova(
        probes=probes(), documents=DOCUMENTS, expressions=expressions, host_values=HOST_VALUES, classes=CLASSES
    )
    answer["accepted"] = dict(zip(probes(), answer["accepted"], strict=True))
    answer["matches"] = dict(zip(expressions, answer["matches"], strict=True))
    return answer


@pytest.fixture(scope="module")
def source(nova):
    (root,) = programs.services(choice.RELEASE).glob("lib/*/site-packages/nova")
    folders = ("virt", "scheduler", "compute", "conductor", "pci")
    return {path: path.read_text() for folder in folders for path in (root / folder).rglob("*.py")}


def lint_refuses(key, value):
    return any(problem.rule.severity == "error" for problem in check_specs({key: value}, RELEASE))


def test_the_records_have_the_validators_keys_types_choices_and_bounds(nova):
    validators = described(nova["validators"])
    assert registered(RELEASE) == {name: validators[name] for name in validators.keys() - MAYBE_UNKNOWN}


def test_nova_accepts_answers_as_the_validators_do(nova):
    differing = {probe for probe, accepted in nova["accepted"].items() if nova_accepts(*probe, RELEASE) != accepted}
    assert differing == {
        probe for probe, accepted in nova["accepted"].items() if accepted and probe[0] in MAYBE_UNKNOWN
    }
    assert {key for key, _ in differing} == MAYBE_UNKNOWN


def test_lint_passes_what_the_validator_refuses_only_where_something_reads_it(nova):
    passed = {key for (key, value), accepted in nova["accepted"].items() if not (accepted or lint_refuses(key, value))}
    neighbours = {
        example(key)
        for key in flavor_keys()
        if key.owner != NOVA and key.namespace in ("capabilities", "hw", "quota", "vmware") and RELEASE.has(key)
    }
    # A trait that is newer than the release is only a warning, since a cloud may have a newer os-traits.
    newer = {f"trait:{name}" for name in standard_traits() if first_release(name) > RELEASE.nova} - MAYBE_UNKNOWN
    assert passed == NOVA_TOO_STRICT | neighbours | newer


def test_lint_refuses_what_the_validator_takes_only_where_it_cannot_work(nova):
    stricter = {}
    for (key, value), accepted in nova["accepted"].items():
        known = lookup(key)
        if (
            accepted
            and lint_refuses(key, value)
            and not (known and (known.dead or known.removed or known.owner != NOVA))
        ):
            stricter.setdefault(key, set()).add(value)
    assert {key for key in stricter if key not in NOVA_TOO_LOOSE_VALUES} == NOVA_TOO_LOOSE_KEYS
    assert {key: stricter[key] for key in NOVA_TOO_LOOSE_VALUES} == NOVA_TOO_LOOSE_VALUES


def test_a_capability_is_dead_exactly_when_the_host_state_lacks_it(nova):
    for key in flavor_keys():
        if key.namespace == "capabilities" and key.owner == NOVA:
            name = key.name.removeprefix("capabilities:").removesuffix("{path}")
            # `stats` is set on the host's first report.
            assert key.dead == (name not in [*nova["host_state"], "stats"]), key.name


def test_every_key_in_novas_source_is_known(source):
    text = "\n".join(source.values())
    literal = re.findall(r"""extra_specs(?:', \{\}\))?(?:\.get\(|\[)\s*['"](\w+:\w+)['"]""", text)
    shared_with_images = re.findall(r"""flavor_image_meta\(\s*['"](\w+)['"]""", text)
    assert len(set(literal)) > 15 and len(set(shared_with_images)) > 15
    assert [key for key in literal if not lookup(key)] == []
    assert [name for name in shared_with_images if not (lookup(f"hw:{name}") or lookup(f"os:{name}"))] == []


def test_filters_weighers_and_multipliers_are_novas(source):
    def found(folder, pattern):
        texts = [text for path, text in source.items() if path.parent.name == folder and path.stem != "__init__"]
        return set(re.findall(pattern, "\n".join(texts)))

    assert found("filters", r"\nclass ([A-Z]\w+)") == {known.name for known in NOVA_FILTERS if RELEASE.has(known)}
    weighers = [known for known in WEIGHERS if known.first <= RELEASE.nova]
    assert found("weights", r"\nclass ([A-Z]\w+)") == {known.name for known in weighers}
    assert found("weights", r"host_state, '(\w+)'") == {known.multiplier for known in weighers}


def test_names_keys_and_hints_follow_the_api_schemas(nova):
    differing = []
    for (schema, document), fits in zip(DOCUMENTS, nova["fits"], strict=True):
        if schema == "specs":
            passes = syntax.check_key_syntax(*document) is None
        else:
            passes = schema == "hints" or not NAME_CHECKS[schema](document)
        if passes != fits:
            differing.append((schema, document))
    # The API stores a key with a blank at an end, and nothing then reads it.
    assert differing == [("specs", {" a": "1"}), ("specs", {"a ": "1"})]


def test_flagged_expressions_never_match_or_raise_in_the_real_filter(nova):
    for expression in VALID:
        assert check_expression("capabilities:vcpus_total", expression) is None
        assert set(nova["matches"][expression]) == {True, False}
    for expression, outcome in BROKEN.items():
        assert check_expression("capabilities:vcpus_total", expression).rule.severity == "error"
        assert set(nova["matches"][expression]) == {outcome}


def test_custom_name_is_novas_normalisation(nova):
    assert [custom_name(text) for text in CLASSES] == nova["classes"]
