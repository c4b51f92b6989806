"""Replies as older clouds send them, and replies of the wrong form."""

import pytest

from flavorctl.cloud.bodies import FlavorBody, ServerBody, ServerGroupBody
from flavorctl.cloud.replies import Reply
from flavorctl.errors import CloudError, FaultCode
from tests.driver import flavorctl
from tests.lab.proxy import Answer

FLAVOR = {
    "id": "1",
    "name": "a",
    "vcpus": 1,
    "ram": 512,
    "disk": 1,
    "swap": 0,
    "OS-FLV-EXT-DATA:ephemeral": 0,
    "os-flavor-access:is_public": True,
}


def flavors_in(body):
    return Reply(200, body, "compute GET /flavors/detail").field("flavors", list[FlavorBody])


@pytest.mark.parametrize(
    "fields",
    [{"swap": ""}, {"swap": None}, {"rxtx_factor": ""}, {"rxtx_factor": 1}, {"description": None}, {"novel": [{}]}],
)
def test_a_flavor_may_vary_as_it_does_between_clouds(fields):
    assert [body.name for body in flavors_in({"flavors": [FLAVOR | fields]})] == ["a"]


def test_a_server_group_may_lack_a_policy():
    group = {"id": "1", "name": "old", "policy": None, "members": [], "rules": {}}
    assert Reply(200, group, "").decode(ServerGroupBody).policy is None


def test_a_server_in_a_cell_that_is_down_has_few_fields():
    server = {"id": "1", "tenant_id": "p", "status": "UNKNOWN", "created": "2026-01-02T03:04:05Z"}
    assert Reply(200, server, "").decode(ServerBody).flavor is None


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ({"flavors": [FLAVOR | {"ram": "512"}]}, "flavors[0].ram is not a whole number"),
        ({"flavors": [FLAVOR | {"swap": "much"}]}, "flavors[0].swap"),
        ({"flavors": [{"id": "1"}]}, "flavors[0].name is missing"),
        ({}, "flavors is not a list"),
        (None, "it is not a mapping"),
    ],
)
def test_a_wrong_form_names_the_request_and_the_field(body, words):
    with pytest.raises(CloudError) as caught:
        flavors_in(body)
    assert "compute GET /flavors/detail" in caught.value.message and words in caught.value.message
    assert caught.value.status is None  # so that no caller takes it for a refusal


@pytest.mark.parametrize(
    ("fault", "code"),
    [
        ("Quota exceeded for cores: Requested 2, but already used 20 of 20 cores", FaultCode.OVER_QUOTA),
        ("Build of instance 1 aborted: Requested volume or snapshot exceeds allowed gigabytes", FaultCode.OVER_QUOTA),
        ("No valid host was found. There are not enough hosts available.", FaultCode.NO_VALID_HOST),
        ("Build of instance 1 aborted: Flavor's disk is too small for requested image.", FaultCode.BUILD_FAILED),
        ("Flavor's disk is too small for requested image.", FaultCode.IMAGE_TOO_LARGE),
        ("Policy doesn't allow compute:servers:create:requested_destination to be", FaultCode.MAY_NOT_NAME_HOST),
        ("Project ID 1 is not a valid project.", FaultCode.UNKNOWN_PROJECT),
        ("A conflict was encountered attempting to update resource provider 1", FaultCode.PLACEMENT_CONFLICT),
        ("Cannot remove host from aggregate 1. Reason: it has servers in the zone placement-a", None),
    ],
)
def test_an_error_carries_the_services_text_and_its_code(fault, code):
    for body in ({"badRequest": {"message": fault}}, {"errors": [{"detail": fault}]}):
        error = Reply(400, body, "compute POST /servers").error()
        assert (error.fault, error.code) == (fault, code)


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/os-aggregates", {"aggregates": [{"name": 1}]}),
        ("/flavors/detail", {"flavors": [], "flavors_links": [{"rel": "next", "href": "/flavors"}]}),
    ],
)
def test_a_reply_of_the_wrong_form_is_one_message(proxy, tmp_path, path, body):
    proxy.inject(Answer(200, body), "GET", path)
    assert f"the reply to compute GET {path}" in flavorctl("snapshot", "--out", tmp_path / "cloud.json", status=1).err
