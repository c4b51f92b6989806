"""The form of the cloud's recovery records."""

import json
import random

import pytest

from flavorctl.apply.early_servers import Watch, WatchedFlavor
from flavorctl.apply.recovery_records import RecoveryRecord, from_parts, to_parts
from flavorctl.errors import InputError
from flavorctl.model import Aggregate, Flavor
from flavorctl.plan.unfinished import Replacement

FLAVOR = Flavor("f é", 1, 512, id="f", extra_specs={"a": "\U0001f600\x7f\n\t"}, projects=frozenset({"p"}))
SMALL = RecoveryRecord(
    (Replacement(FLAVOR, FLAVOR),),
    (Aggregate("a", frozenset({"host"}), {"k": "v"}),),
    (Watch(1_800_000_000, (WatchedFlavor("f", (1, 512, 0, 0, 0), 2),), frozenset({"server"})),),
)
LARGE = RecoveryRecord(aggregates=(Aggregate("a", metadata={str(key): '"\\' * 127 for key in range(300)}),))


@pytest.mark.parametrize("record", [SMALL, LARGE])
def test_a_record_keeps_to_novas_limits_and_reads_back(record):
    parts = to_parts(record, 7)
    for text in parts.values():
        assert text.isascii() and text.isprintable() and len(text) <= 65_535 and len(json.dumps(text)) < 114_000
    assert [(stored.number, stored.record) for stored in from_parts(dict(reversed(parts.items())))] == [(7, record)]


def test_records_come_in_the_order_of_their_numbers():
    assert [stored.number for stored in from_parts(to_parts(SMALL, 10) | to_parts(SMALL, 9))] == [9, 10]


def test_a_record_without_its_first_part_is_empty_and_one_without_another_is_damaged():
    first, *middle, last = to_parts(LARGE, 1).items()
    assert from_parts(dict([*middle, last]))[0].record == RecoveryRecord()
    with pytest.raises(InputError, match="of its 4 parts"):
        from_parts(dict([first, *middle]))


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda text: "", "damaged"),
        (lambda text: "[" * 60_000, "damaged"),
        (lambda text: "[]", "not a mapping"),
        (lambda text: text.replace('"version":1', '"version":2'), "of a version"),
        (lambda text: text.replace('"id":"f"', '"id":null'), "lacks an id"),
        (lambda text: text.replace("f \\u00e9", "g", 1), "two names"),
        (lambda text: text.replace("1800000000", str(2**62)), "not a time"),
    ],
)
def test_a_damaged_record_gets_a_clear_error(damage, words):
    with pytest.raises(InputError, match=words):
        from_parts({key: damage(text) for key, text in to_parts(SMALL, 1).items()})


def test_no_change_of_a_character_gives_another_kind_of_error():
    [(key, text)], dice, refused = to_parts(SMALL, 1).items(), random.Random(0), 0
    for _ in range(500):
        at = dice.randrange(len(text))
        try:
            from_parts({key: text[:at] + dice.choice('"{}[]:,-9ex') + text[at + 1 :]})
        except InputError:
            refused += 1
    assert refused > 100
