from flavorctl.model import Flavor
from tests.builders.other_tools import imported, refusal

FILE = """
    reference:
      - {field: name, mandatory_prefix: SCS-}
      - {field: disk, default: 10}
      - {field: public, default: false}
      - {field: disabled, default: false}
      - {field: "hw:cpu_policy", default: dedicated}
    mandatory:
      - name: a
        cpus: 1
        ram: 1024
        public: true
        flavorid: 0b000000-0000-4000-8000-000000000001
        hw_rng:allowed: "true"
        site:version: 1.10
      - {name: b, cpus: 2, ram: 2048, disk: 0, flavorid: auto, swap: 512, "hw_rng:allowed": yes}
      - {name: a, cpus: 8, ram: 1024}
      - {name: no-ram, cpus: 1}
    recommended:
      - {name: c, cpus: 4, ram: 65536, public: true}
    optional: []
"""


def test_fields_take_the_references_defaults_and_keys_with_a_colon_are_specs(tmp_path):
    result = imported(tmp_path, "osism", FILE)
    specs = {"hw_rng:allowed": "true", "site:version": "1.1"}
    assert result.flavor("a") == Flavor("a", 1, 1024, 10, id="0b000000-0000-4000-8000-000000000001", extra_specs=specs)
    assert result.flavor("b") == Flavor("b", 2, 2048, public=False, extra_specs={"hw_rng:allowed": "True"})
    assert result.flavor("c") == Flavor("c", 4, 65536, 10)


def test_what_osism_ignores_or_cannot_do_is_listed(tmp_path):
    result = imported(tmp_path, "osism", FILE)
    for words, owner in {
        "the field swap": "b",
        "truth values": "b",
        "access lists": "b",
        "all but the first": "a",
        "its ram is missing": "no-ram",
        "--recommended": "c",
        "sections": "optional",
        "never applies": "hw:cpu_policy",
    }.items():
        assert result.left(words).startswith(f"{owner}: ")


def test_a_section_must_be_a_list(tmp_path):
    assert "source: mandatory is not a list" in refusal(tmp_path, "osism", "mandatory: {name: a}")
