"""Send one request through openstacksdk's proxy for its service, so that the settings of clouds.yaml apply.

Only the proxies' plain `request` is used. The SDK's resource objects cost a hundred times as much as parsing the JSON,
and they choose microversions at which Nova validates nothing.

The SDK's own retries, logins and response cache are turned off. It cannot know which writes are safe to repeat, and a
plan or the lock must never rest on an old reply.
"""

from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from typing import Any, Literal, get_args
from urllib.parse import urljoin, urlsplit

from flavorctl.cloud.failures import TransientError
from flavorctl.errors import CloudError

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
    ) -> Any:
        """Make exactly one attempt, and return the response whatever its status.

        `before_sending` is called after any wait for `rate_limit` or `concurrency`, and may raise to stop the request.
        """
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
        )


class ServiceProxies:
    """One proxy for each service, shared by all threads, because each proxy counts its own rate and concurrency.

    They come from `get_session_client`, as `connection.compute` and its like do. Those attributes are not used, because
    they send further discovery requests and then look the endpoint up again for each request.
    """

    def __init__(self, connection: Any) -> None:
        self._connection = connection  # the proxies hold only a weak reference to it
        self._proxies: dict[Service, ServiceProxy] = {}

    def discover_compute(self) -> Any:
        """Ask Nova for its versions, and return keystoneauth's EndpointData."""
        sdk_proxy = self._connection.config.get_session_client("compute", version="2")
        endpoint = sdk_proxy.get_endpoint_data()
        if not endpoint or not endpoint.max_microversion:
            url = public_url(endpoint.url) if endpoint else "its endpoint"
            raise TransientError(f"the compute API at {url} does not answer, or names no microversions")
        self._proxies["compute"] = ServiceProxy("compute", sdk_proxy, endpoint.url.rstrip("/"))
        return endpoint

    def find(self, service: Service) -> ServiceProxy:
        from keystoneauth1.exceptions import EndpointNotFound

        if service not in self._proxies:
            with suppress(EndpointNotFound):
                sdk_proxy = self._connection.config.get_session_client(service)
                if url := sdk_proxy.get_endpoint(skip_discovery=True):
                    suffix = _VERSION_PATHS.get(service, "")
                    url = url.rstrip("/").removesuffix(suffix) + suffix
                    self._proxies.setdefault(service, ServiceProxy(service, sdk_proxy, url))
        if service not in self._proxies:
            region = self._connection.config.get_region_name(service)
            where = f" in the region {region}" if region else ""
            raise CloudError(f"the service catalog has no {service} endpoint{where}")
        return self._proxies[service]
