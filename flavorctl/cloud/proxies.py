"""Send one request through openstacksdk's proxy for its service, so that the settings of clouds.yaml apply.

Only the proxies' plain `request` is used. The SDK's resource objects cost a hundred times as much as parsing the JSON,
and they choose microversions at which Nova validates nothing.

The SDK's own retries, logins and response cache are turned off. It cannot know which writes are safe to repeat, and a
plan or the lock must never rest on an old reply.

The SDK's `rate_limit` bounds the average since the first request, so requests can come faster after a pause. Its
`concurrency` lets one request more through than the number says.
"""

from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from typing import Any, Literal, get_args
from urllib.parse import urljoin, urlsplit

from flavorctl.cloud.failures import TransientError
from flavorctl.cloud.replies import naming_bad_replies
from flavorctl.errors import CloudError
from flavorctl.phrases import listing

Service = Literal["compute", "placement", "identity", "image", "network", "block-storage"]

_VERSION_PATHS = {"identity": "/v3", "image": "/v2", "network": "/v2.0"}


def public_url(url: str) -> str:
    """The URL without any user name and password in it."""
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()


def open_connection(config: Any) -> Any:
    """The SDK's Connection for a cloud's settings. This sends no request."""
    import openstack.connection

    config.config["rate_limit"] = _limits_by_service(config, "rate_limit")
    config.config["concurrency"] = _limits_by_service(config, "concurrency")
    # flavorctl chooses each request's microversion, and the SDK would refuse a configured one that the cloud lacks.
    for setting in [name for name in config.config if name.endswith(("api_version", "default_microversion"))]:
        if setting != "identity_api_version":  # the login reads this one
            del config.config[setting]
    # Every request skips the cache in any case. This also keeps the SDK from loading and contacting its backend.
    config._cache_class = "dogpile.cache.null"
    connection = openstack.connection.Connection(config=config)
    connection.session.session.hooks["response"].append(_refuse_redirect_to_other_host)
    return connection


def _refuse_redirect_to_other_host(response: Any, **_: Any) -> None:
    """keystoneauth follows a redirect to any address, and sends the token, or a login's password, along."""
    request, location = response.request, response.headers.get("Location")
    if not (location and 300 < response.status_code < 400 and (request.body or "X-Auth-Token" in request.headers)):
        return
    source, target = urlsplit(request.url), urlsplit(urljoin(request.url, location))
    if target.hostname != source.hostname or target.scheme not in (source.scheme, "https"):
        raise CloudError(
            f"{public_url(request.url).partition('?')[0]} redirects to {target.scheme}://{target.hostname}, "
            "to which flavorctl sends no token or password",
            "if you trust that address, give it in clouds.yaml as auth_url, or as that service's endpoint override, "
            "such as compute_endpoint_override",
        )


def _limits_by_service(config: Any, setting: str) -> dict[str, float]:
    """Read a setting that is either one number or a number for each service.

    The SDK cannot use these settings as it loads them. It turns the numbers of clouds.yaml into strings and the "-" of
    block-storage into "_", and newer releases refuse a single number.
    """
    given = config.config.get(setting) or {}
    if not isinstance(given, dict):
        given = dict.fromkeys(get_args(Service), given)
    with suppress(TypeError, ValueError):
        limits = {service.replace("_", "-"): float(limit or 0) for service, limit in given.items()}
        if all(limit >= 0 for limit in limits.values()):
            return limits
    raise CloudError(
        f"the cloud's settings cannot be used: {setting} must be a number that is not negative",
        f"write `{setting}: 5`, or for single services `{setting}: {{compute: 5}}`",
    )


@dataclass(frozen=True, slots=True)
class ServiceProxy:
    """The SDK's proxy for one service, and the URL to which paths are appended."""

    service: Service
    sdk_proxy: Any
    url: str

    def send(
        self,
        method: str,
        path: str,
        body: object,
        *,
        microversion: str | None,
        timeout: float,
        rate_limited: bool,
        before_sending: Callable[[], None],
        token: str | None = None,
    ) -> Any:
        """Make exactly one attempt, and return the response whatever its status.

        `before_sending` is called after any wait for `rate_limit` or `concurrency`, and may raise to stop the request.
        `token` is sent in place of the session's own.
        """
        from keystoneauth1.token_endpoint import Token
        from requests.utils import get_netrc_auth

        def check(request: Any) -> Any:
            before_sending()
            request.prepare_auth(get_netrc_auth(request.url))  # what requests does when it is given no `auth`
            return request

        return self.sdk_proxy.request(
            self.url + path,
            method,
            json=body,
            headers={"Accept": "application/json"},
            microversion=microversion,
            microversion_service_type=self.service,
            timeout=timeout,
            # This is the only callback that runs after keystoneauth's wait, and again for each redirect.
            requests_auth=check,
            connect_retries=0,
            status_code_retries=0,
            allow_reauth=False,
            skip_cache=True,
            raise_exc=False,
            log=False,
            **({} if rate_limited else {"rate_semaphore": nullcontext()}),
            **({"auth": Token(self.url, token)} if token else {}),
        )


class ServiceProxies:
    """One proxy for each service, shared by all threads, because each proxy counts its own rate and concurrency.

    They come from `get_session_client`, as `connection.compute` and its like do. Those attributes are not used, because
    they send further discovery requests and then look the endpoint up again for each request.
    """

    def __init__(self, connection: Any) -> None:
        self._connection = connection  # the proxies hold only a weak reference to it
        self._proxies: dict[Service, ServiceProxy] = {}
        self.region: str = connection.config.get_region_name("compute") or ""
        """Nova's region. If the settings name none, `discover_compute` finds it."""

    def discover_compute(self) -> str:
        """Ask Nova for its versions, and return its highest microversion."""
        config, keystoneauth = self._connection.config, self._connection.session
        with naming_bad_replies(keystoneauth, "compute") as answered:
            self.region = self._region_of("compute") or ""
            sdk_proxy = config.get_session_client("compute", version="2", region_name=self.region or None)
            endpoint = sdk_proxy.get_endpoint_data()
            if not endpoint or not endpoint.max_microversion:
                # keystoneauth does not say why it found nothing, so this request raises any failure of the connection.
                url = sdk_proxy.get_endpoint(skip_discovery=True)
                status = keystoneauth.get(url, authenticated=False, raise_exc=False, log=False).status_code
                raise TransientError(
                    f"the reply to {answered[-1]} ({status}) names no microversions",
                    f"check that {public_url(url)} is Nova's endpoint for version 2.1, and that Nova is up",
                )
            self._proxies["compute"] = ServiceProxy("compute", sdk_proxy, endpoint.url.rstrip("/"))
            major, minor = map(int, endpoint.max_microversion)
        return f"{major}.{minor}"

    def find(self, service: Service) -> ServiceProxy:
        from keystoneauth1.exceptions import EndpointNotFound

        if service in self._proxies:
            return self._proxies[service]
        region = self._region_of(service)
        with suppress(EndpointNotFound):
            sdk_proxy = self._connection.config.get_session_client(service, region_name=region)
            if url := sdk_proxy.get_endpoint(skip_discovery=True):
                suffix = _VERSION_PATHS.get(service, "")
                url = url.rstrip("/").removesuffix(suffix) + suffix
                return self._proxies.setdefault(service, ServiceProxy(service, sdk_proxy, url))
        raise CloudError(f"the service catalog has no {service} endpoint{f' in the region {region}' if region else ''}")

    def _region_of(self, service: Service) -> str | None:
        """The region that the settings name, or else Nova's, or else the only one that has the service.

        keystoneauth would take each service's first endpoint, although Keystone's catalog has no order.
        """
        config = self._connection.config
        if named := config.get_region_name(service):
            return str(named)
        access = getattr(self._connection.session.auth, "auth_ref", None)
        if not access or (service != "compute" and config.get_endpoint(service)):
            return None
        endpoints = access.service_catalog.get_endpoints_data(
            config.get_service_type(service), config.get_interface(service), None, config.get_service_name(service)
        )
        regions = {endpoint.region_name or "" for of_type in endpoints.values() for endpoint in of_type}
        if self.region and self.region in regions:
            return self.region
        if len(regions) > 1 and service != "identity":  # every region has the same users, projects and limits
            raise CloudError(
                f"no region is named, and several have a {service} endpoint: {listing(regions - {''}, len(regions))}",
                "choose one with --os-region-name, OS_REGION_NAME, or region_name in clouds.yaml",
            )
        return min(regions, default="") or None
