"""An authenticated connection that sends plain JSON requests, with timeouts and bounded retries.

openstacksdk finds the credentials and the endpoints. Its resource objects are not used: they cost a hundred times the
JSON parse, and pick microversions at which Nova validates nothing.
"""

import copy
import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, Literal, TypeVar
from urllib.parse import parse_qs, quote, urlencode, urlsplit

from flavorctl.cloud.failures import ATTEMPTS, PASSING_STATUSES, PassingError, log, persist, translated
from flavorctl.cloud.faults import classify
from flavorctl.cloud.login import Login
from flavorctl.errors import CloudError
from flavorctl.nova.releases import version_tuple

T = TypeVar("T")
R = TypeVar("R")
Service = Literal["compute", "placement", "identity", "image", "network", "block-storage"]

DEFAULT_CONCURRENCY = 8
DEFAULT_TIMEOUT = 60.0
_VERSIONS = {"compute": "2.86", "placement": "1.36"}  # 2.86 is the first at which Nova validates extra specs
_VERSION_PATHS = {"identity": "/v3", "image": "/v2", "network": "/v2.0"}


@dataclass(frozen=True, slots=True)
class Reply:
    status: int
    body: Any
    request: str
    """The service, method and path, for messages."""

    @property
    def message(self) -> str:
        """The service's own words for an error. Nova, Placement and Keystone each wrap them differently."""
        fault = next(iter(self.body.values()), None) if isinstance(self.body, dict) else None
        fault = fault[0] if isinstance(fault, list) and fault else fault
        text = fault.get("message") or fault.get("detail") if isinstance(fault, dict) else None
        return " ".join(str(text or "no reason given").split())

    def error(self, cure: str | None = None) -> CloudError:
        message = f"{self.request} failed with {self.status}: {self.message}"
        return CloudError(message, cure, self.status, fault=self.message, code=classify(self.message))


def segment(text: object) -> str:
    """Text as one segment of a URL's path."""
    if text in (".", ".."):  # requests resolves these however they are quoted, and a DELETE would hit the parent
        raise CloudError(f"the key or id {text!r} cannot stand in a URL", "list it, or its flavor, under `unmanaged`")
    return quote(str(text), safe="")


def public_url(url: str) -> str:
    """The URL without any user name and password in it."""
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()


class Session:
    """Safe to share between threads. At most `concurrency` requests are under way at once."""

    def __init__(self, config: Any, concurrency: int, timeout: float | None) -> None:
        from keystoneauth1.session import TCPKeepAliveAdapter

        self.concurrency = concurrency
        self._config, self._http = config, config.get_session()
        self._timeout = timeout or self._http.timeout or DEFAULT_TIMEOUT
        self._http.timeout = self._timeout
        for scheme in ("http://", "https://"):
            self._http.session.mount(scheme, TCPKeepAliveAdapter(pool_maxsize=concurrency + 1))
        self._slots = threading.BoundedSemaphore(concurrency)
        self._endpoints: dict[Service, str] = {}
        self.auth_url = public_url(config.get_auth_args().get("auth_url", ""))
        self._hurried = False
        self._before_write: Callable[[], None] = lambda: None
        self.login = Login(self._http, self.auth_url)
        self.microversion = ""
        """The highest that the compute API offers."""
        self.region = config.get_region_name("compute") or ""
        self._persist("finding the compute API", self._discover_compute)

    @property
    def project_id(self) -> str | None:
        """The project that the credentials are scoped to."""
        return self._persist("logging in", self._http.get_project_id)  # type: ignore[no-any-return]

    def scoped_to(self, project_id: str) -> "Session":
        """The same user's session in another project, in which that user needs a role."""
        import openstack.connection

        other = openstack.connection.Connection(config=self._config).connect_as(project_id=project_id)
        return Session(other.config, self.concurrency, self._timeout)

    def checking_writes(self, check: Callable[[], None]) -> "Session":
        """The same session, calling `check` just before each attempt at a write. It raises to prevent the write."""
        other = copy.copy(self)
        other._before_write = check
        return other

    def hurried(self, timeout: float) -> "Session":
        """The same session, for requests that must wait for nothing: no other request, no login and no retry.

        Where another attempt may succeed, such a request raises PassingError.
        """
        other = copy.copy(self)
        other._hurried, other._timeout = True, min(timeout, self._timeout)
        return other

    def _discover_compute(self) -> None:
        data = self._config.get_session_client("compute", version="2").get_endpoint_data()
        if not data or not data.max_microversion:
            url = public_url(data.url) if data else "its endpoint"
            raise PassingError(f"the compute API at {url} does not answer, or names no microversions")
        self._endpoints["compute"] = data.url.rstrip("/")
        self.microversion = ".".join(map(str, data.max_microversion))
        self.region = self.region or data.region_name or ""
        if not self.offers(_VERSIONS["compute"]):
            raise CloudError(f"the compute API offers {self.microversion} at most, and flavorctl needs 2.86 (Ussuri)")

    def offers(self, microversion: str) -> bool:
        return version_tuple(self.microversion) >= version_tuple(microversion)

    def endpoint(self, service: Service) -> str:
        if service not in self._endpoints:
            url = self._persist(f"finding the {service} API", lambda: self._config.get_session_endpoint(service))
            if not url:
                raise CloudError(f"the service catalog has no {service} endpoint in the region {self.region}")
            suffix = _VERSION_PATHS.get(service, "")
            self._endpoints[service] = url.rstrip("/").removesuffix(suffix) + suffix
        return self._endpoints[service]

    def request(
        self,
        service: Service,
        method: str,
        path: str,
        body: Any = None,
        *,
        version: str | None = None,
        accept: Collection[int] = (),
        repeatable: bool = True,
    ) -> Reply:
        """Raises CloudError for a failure whose status is not in `accept`.

        A request is sent again after a passing fault, and so may meet its own first attempt: callers `accept` the
        409 or 404 that this gives. One that would do its work twice, such as a boot, is not `repeatable`.
        """
        url, what = self.endpoint(service) + path, f"{service} {method} {path.partition('?')[0]}"
        headers = {"Accept": "application/json"}
        if version := version or _VERSIONS.get(service):
            headers["OpenStack-API-Version"] = f"{service} {version}"

        def send() -> Any:
            with nullcontext() if self._hurried else self._slots, translated(what, self.auth_url, self._timeout):
                if method != "GET":
                    self._before_write()
                options = {"raise_exc": False, "log": False, "allow_reauth": False, "timeout": self._timeout}
                response = self._http.request(url, method, json=body, headers=dict(headers), **options)
            log.debug("%s: %s", what, response.status_code)
            return response

        def log_in_and_send() -> Any:
            self.login.renew_if_due()
            response = send()
            if response.status_code != 401:
                return response
            self.login.replace(response.request.headers.get("X-Auth-Token"))
            return send()

        if self._hurried:
            return _reply(send(), what, accept)
        return persist(lambda: _reply(log_in_and_send(), what, accept), ATTEMPTS if repeatable else 1)

    def get(self, service: Service, path: str, version: str | None = None) -> Any:
        return self.request(service, "GET", path, version=version).body

    def pages(self, path: str, collection: str, version: str | None = None, **query: str) -> list[Any]:
        """A whole listing of Nova's, however many pages it has."""
        for _ in range(ATTEMPTS):
            replies = list(self._each_page(path, collection, version, query))
            if replies[-1].status != 400:
                return [item for reply in replies for item in reply.body[collection]]
            if len(replies) == 1:
                break
        raise replies[-1].error()

    def _each_page(self, path: str, collection: str, version: str | None, query: dict[str, str]) -> Iterator[Reply]:
        """Ends with a 400 where the last item of one page was deleted before the next page was asked for."""
        while True:
            reply = self.request("compute", "GET", f"{path}?{urlencode(query)}", version=version, accept=(400,))
            yield reply
            links = [] if reply.status == 400 else reply.body.get(f"{collection}_links", ())
            following = next((link["href"] for link in links if link["rel"] == "next"), None)
            if not following:
                return
            # Only the marker is taken: behind a proxy the link's host is often wrong, and would get our token.
            query = query | {"marker": parse_qs(urlsplit(following).query)["marker"][0]}

    def map(self, function: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """`function` of each item, concurrently and in order. The first failure drops what has not begun."""
        pool = ThreadPoolExecutor(self.concurrency)
        try:
            return list(pool.map(function, items))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def together(self, *reads: Callable[[], Any]) -> list[Any]:
        return self.map(lambda read: read(), reads)

    def _persist(self, what: str, call: Callable[[], T]) -> T:
        def attempt() -> T:
            with translated(what, self.auth_url, self._timeout):
                return call()

        return persist(attempt)


def _reply(response: Any, what: str, accept: Collection[int]) -> Reply:
    try:
        reply = Reply(response.status_code, response.json() if response.content else None, what)
    except ValueError:
        if response.ok:
            raise PassingError(f"{what} was answered with something other than JSON") from None
        reply = Reply(response.status_code, None, what)
    if reply.status in PASSING_STATUSES or reply.status == 401:
        asked = response.headers.get("Retry-After", "")
        wait = min(int(asked), 30) if asked.isdecimal() else 0
        raise PassingError(reply.error().message, status=reply.status, wait=wait)
    if reply.status >= 400 and reply.status not in accept:
        raise reply.error("use credentials with the admin role" if reply.status == 403 else None)
    return reply
