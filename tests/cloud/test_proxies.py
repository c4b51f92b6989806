"""The settings of clouds.yaml that must take effect, and those that must not."""

from types import SimpleNamespace

import pytest

from flavorctl.apply.public_flavors import PublicFlavors
from flavorctl.cloud import flavors
from flavorctl.cloud.connect import connect
from flavorctl.cloud.failures import ATTEMPTS
from flavorctl.errors import CloudError
from flavorctl.model import Flavor
from flavorctl.nova.releases import DEFAULT_RELEASE
from tests.driver import converge, flavorctl, write_catalog
from tests.lab.proxy import DROP_REPLY, Answer

CATALOG = "flavors: {a: {vcpus: 1, ram: 512, disk: 1}}"


@pytest.fixture
def limiter_waits(monkeypatch):
    """The seconds that keystoneauth's rate limiter waits. Its clock stands still, and it does not really sleep."""
    waits = []
    monkeypatch.setattr("keystoneauth1._fair_semaphore.time", SimpleNamespace(time=lambda: 0, sleep=waits.append))
    return waits


def requests_to(proxy, *services):
    """The requests through the SDK's proxies, which leaves out logins and version discovery."""
    return [r for r in proxy.requests if r.service in services and "OpenStack-API-Version" in r.headers]


def test_a_rate_limit_spaces_the_requests_to_its_service(proxy, tmp_path, limiter_waits):
    proxy.configure_client(rate_limit={"compute": 4})
    flavorctl("plan", write_catalog(tmp_path, CATALOG))
    sent = len(requests_to(proxy, "nova"))
    assert sent >= 4 and sorted(limiter_waits) == [number / 4 for number in range(1, sent + 1)]


def test_one_number_limits_each_service(proxy, limiter_waits):
    proxy.configure_client(rate_limit=0.5)
    session = connect()
    for _ in range(2):
        session.get("compute", "/os-aggregates")
        session.get("placement", "/traits")
    assert limiter_waits == [2, 2, 4, 4]


def test_a_write_is_checked_after_its_wait_and_an_urgent_request_does_not_wait(proxy, limiter_waits):
    """The lease on the lock could run out during the wait."""
    proxy.configure_client(rate_limit=1)
    session = connect().checking_writes(lambda: limiter_waits.append("check"))
    flavors.delete_flavor(session, "a")
    flavors.delete_flavor(session.without_waiting(5), "a")
    flavors.delete_flavor(session.without_waiting(5, rate_limited=True), "a")
    assert limiter_waits == [1, "check", "check", 2, "check"]


def test_concurrency_bounds_the_requests_to_a_service(lab, proxy):
    proxy.configure_client(concurrency={"placement": 1})
    session = connect()
    lab.latency(20)
    session.map(lambda _: session.get("placement", "/resource_classes"), range(8))
    assert proxy.most_at_once <= 2  # keystoneauth lets one more through than it is told


@pytest.mark.parametrize("limit", ["fast", -1, {"compute": [1]}])
def test_a_limit_that_is_not_a_number_is_one_message(proxy, limit):
    proxy.configure_client(rate_limit=limit)
    with pytest.raises(CloudError, match="rate_limit must be a number"):
        connect()


@pytest.mark.parametrize("fault", [503, DROP_REPLY])
def test_the_sdk_never_repeats_a_request(proxy, fault):
    proxy.configure_client(connect_retries=3, status_code_retries=3)
    session = connect()
    proxy.inject(fault, "POST", "/servers", times=None)
    for repeatable, attempts in ((False, 1), (True, ATTEMPTS)):
        proxy.requests.clear()
        with pytest.raises(CloudError):
            session.request("compute", "POST", "/servers", {}, repeatable=repeatable)
        assert len(proxy.requests) == attempts


@pytest.mark.parametrize("backend", ["dogpile.cache.memory", "one.that.is.not.installed"])
def test_no_reply_comes_from_the_sdks_cache(lab, proxy, backend):
    expirations = {"compute.flavors.detail": 3600, "compute.v2.1.flavors.detail": 3600, "flavors.detail": 3600}
    proxy.configure_client({"cache": {"class": backend, "expiration_time": 3600, "expiration": expirations}})
    session = connect()
    assert flavors.list_flavors(session) == []
    lab.create_flavor("new")
    assert [body.name for body in flavors.list_flavors(session)] == ["new"]


def test_endpoint_overrides_and_the_interface_choose_the_address(lab, proxy, tmp_path):
    proxy.configure_client(placement_endpoint_override=lab.urls["placement"])
    converge(write_catalog(tmp_path, CATALOG))
    assert requests_to(proxy, "nova") and not requests_to(proxy, "placement")
    proxy.configure_client(image_interface="elsewhere")
    with pytest.raises(CloudError, match="no image endpoint"):
        connect().get("image", "/images")


def test_a_default_microversion_is_overridden(proxy):
    proxy.configure_client(compute_default_microversion="2.1")
    flavors.list_flavors(connect())
    assert [request.headers["OpenStack-API-Version"] for request in requests_to(proxy, "nova")] == ["compute 2.86"]


@pytest.mark.parametrize("setting", ["placement_api_version", "placement_default_microversion"])
def test_a_configured_microversion_that_the_cloud_lacks_is_no_obstacle(proxy, setting):
    proxy.configure_client(**{setting: "1.99"})
    assert connect().get("placement", "/resource_providers").field("resource_providers", list[object])


def test_a_public_flavor_whose_specs_are_refused_is_deleted_without_waiting(lab, proxy, limiter_waits):
    proxy.configure_client(rate_limit=1)
    session, flavor = connect(), Flavor("new", 1, 512, 1, id="new")
    proxy.inject(DROP_REPLY, "POST", "/flavors$")
    with pytest.raises(CloudError, match="too long"):
        PublicFlavors(session, session, DEFAULT_RELEASE).create(flavor, {"note": "x" * 300}, lambda: None)
    assert [request.method for request in requests_to(proxy, "nova")] == ["POST", "GET", "POST", "DELETE"]
    assert limiter_waits == [1], "only the create waits"
    assert lab.flavors() == {}


def test_a_redirect_takes_the_token_to_the_same_host_only(proxy):
    session, moved = connect(), f"{proxy.urls['placement']}/resource_providers"
    proxy.inject(Answer(307, headers=(("Location", moved),)), "GET", "/os-aggregates")
    assert session.get("compute", "/os-aggregates").field("resource_providers", list[object])

    proxy.clear()
    proxy.inject(Answer(307, headers=(("Location", moved.replace("127.0.0.1", "localhost")),)), "GET", "/os-aggregates")
    with pytest.raises(CloudError, match="redirects to http://localhost"):
        session.get("compute", "/os-aggregates")
    assert not requests_to(proxy, "placement")


def test_a_redirect_takes_the_password_to_no_other_host(proxy):
    elsewhere = proxy.urls["placement"].replace("127.0.0.1", "localhost")
    proxy.inject(Answer(307, headers=(("Location", elsewhere),)), "POST", service="keystone")
    with pytest.raises(CloudError, match="redirects to http://localhost"):
        connect()
    assert not [request for request in proxy.requests if request.service == "placement"]


def test_version_discovery_may_follow_a_redirect_because_it_carries_no_token(proxy):
    elsewhere = proxy.urls["nova"].replace("127.0.0.1", "localhost")
    proxy.inject(Answer(307, headers=(("Location", elsewhere),)), "GET", service="nova")
    connect()
    followed = [request for request in proxy.requests if request.headers["Host"].startswith("localhost")]
    assert followed and not any("X-Auth-Token" in request.headers for request in followed)
