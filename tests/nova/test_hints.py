import pytest

from flavorctl.errors import InputError
from flavorctl.nova.hints import parse_hints, request_hints

A = "0a1b2c3d-0000-4000-8000-0123456789ab"
B = "0a1b2c3d-0000-4000-8000-0123456789ac"


def test_no_hints():
    assert parse_hints([], None) == parse_hints([], "{}") == {}


def test_pairs_and_json_merge_into_lists_of_text():
    hints = parse_hints([f"same_host={A.upper()}, {B}", "rack=a=b"], f'{{"same_host": "{A}", "n": [1, true]}}')
    assert hints == {"same_host": [A, B], "n": ["1", "True"], "rack": ["a=b"]}


def test_the_wrapper_of_a_boot_request_is_taken_off():
    assert parse_hints([], f'{{"os:scheduler_hints": {{"group": "{A}"}}}}') == {"group": [A]}


@pytest.mark.parametrize("query", ['[">=", "$free_ram_mb", 1]', r'"[\">=\", \"$free_ram_mb\", 1]"'])
def test_a_query_is_sent_as_text(query):
    assert request_hints(parse_hints([], f'{{"query": {query}}}')) == {"query": '[">=", "$free_ram_mb", 1]'}


def test_only_server_lists_and_repeated_hints_are_sent_as_lists():
    hints = {"group": [A], "same_host": [A], "cidr": ["/24"], "rack": ["a", "b"]}
    assert request_hints(hints) == {"group": A, "same_host": [A], "cidr": "/24", "rack": ["a", "b"]}


@pytest.mark.parametrize(
    ("pairs", "document", "cause"),
    [
        (["group"], None, "no value"),
        (["=a"], None, "no name"),
        (["rack="], None, "empty value"),
        (["different_host=gen-01"], None, "id of a server"),
        ([f"group={A}", f"group={B}"], None, "reads one"),
        (["cidr=24"], None, "prefix length"),
        (["build_near_host_ip=10.0.0.0/8"], None, "not an IP address"),
        (["query=free_ram_mb > 1"], None, "not valid JSON"),
        (["_nova_check_type=rebuild"], None, "rebuild"),
        ([], "{group: 1}", "not valid JSON"),
        ([], "[" * 100_000, "not valid JSON"),
        ([], "[]", "not a JSON object"),
        ([], '{"a": null}', "null"),
        ([], '{"a": {"b": 1}}', "Nova fails"),
        ([], '{"query": {"a": 1}}', "must be a list"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_unusable_hints_are_refused_with_the_cause(pairs, document, cause):
    with pytest.raises(InputError, match=cause):
        parse_hints(pairs, document)
