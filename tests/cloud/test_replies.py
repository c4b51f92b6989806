"""Replies as older clouds send them, and replies of the wrong form."""

import json

import pytest

from flavorctl.cloud.bodies import FlavorBody, ServerBody, ServerGroupBody
from flavorctl.cloud.replies import Reply
from flavorctl.errors import CloudError, FaultCode
from tests.driver import flavorctl, write_catalog
from tests.lab.proxy import Answer, Edit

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


def with_field(*path, value):
    """A fault that replaces one field of the cloud's reply."""

    def change(status, headers, body):
        parent = content = json.loads(body)
        for key in path[:-1]:
            parent = parent[key]
        parent[path[-1]] = value
        return status, headers, json.dumps(content).encode()

    return Edit(change)


def without_header(name):
    return Edit(lambda status, headers, body: (status, [each for each in headers if each[0].lower() != name], body))


NO_DATA = [Answer(200, b"<html>Welcome</html>"), Answer(200, b""), Answer(200, [])]
WRONG_REPLIES = {
    ("keystone", "/v3$", "identity GET /v3"): [Answer(200, 7), with_field("version", "id", value=[])],
    ("keystone", "/auth/tokens", "identity POST /v3/auth/tokens"): [
        *NO_DATA,
        without_header("x-subject-token"),
        with_field("token", "expires_at", value="soon"),
        with_field("token", "catalog", 0, "endpoints", value=[{}]),
    ],
    ("keystone", "/projects", "identity GET /projects"): [with_field("links", "next", value="?")],
    ("nova", "/v2.1/?$|^/$", "compute GET /"): [*NO_DATA, Answer(200, {"version": []})],
    ("nova", "/os-aggregates", "compute GET /os-aggregates"): [*NO_DATA, Answer(302), Answer(200, {"aggregates": [1]})],
    ("nova", "/flavors/detail", "compute GET /flavors/detail"): [
        with_field("flavors_links", value=[{"rel": "next", "href": "/flavors"}])
    ],
    ("nova", "/os-hypervisors", "compute GET /os-hypervisors/detail"): [Answer(200, {"hypervisors": [{"id": "1"}]})],
    ("placement", "/inventories", "placement GET /resource_providers/"): [
        with_field("inventories", "VCPU", "step_size", value=0)
    ],
    ("glance", "/images", "image GET /images"): NO_DATA,
}


def test_a_reply_of_the_wrong_form_is_one_line_that_names_the_request(lab, proxy, tmp_path):
    lab.reset(hosts=[{"name": "only"}])
    path = write_catalog(tmp_path, "flavors: {}")
    for (service, pattern, request), faults in WRONG_REPLIES.items():
        for fault in faults:
            proxy.clear()
            proxy.inject(fault, path=pattern, service=service, times=None)
            error, *others = flavorctl("verify", path, "--image", "tiny", "--dry-run", status=1).err.splitlines()
            assert error.startswith("error: ") and request in error, fault
            assert [line.split()[0] for line in others] in ([], ["fix:"]), fault
