"""A logged-in connection to a cloud. It decides when a request is sent, and it is the only layer that retries."""

import copy
import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from typing import Any, TypeVar
from urllib.parse import parse_qs, quote, urlencode

from flavorctl.cloud.bodies import CommonServerBody, IdBody, LinkBody
from flavorctl.cloud.failures import ATTEMPTS, log, translating_errors, unexpected_reply, with_retries
from flavorctl.cloud.login import Login
from flavorctl.cloud.proxies import Service, ServiceProxies, ServiceProxy, open_connection, public_url
from flavorctl.cloud.replies import Reply, read_reply
from flavorctl.cloud.url_segments import fits_in_a_url
from flavorctl.errors import CloudError
from flavorctl.nova.releases import version_tuple

T = TypeVar("T")
R = TypeVar("R")
ProgressReport = Callable[[str, int, int | None], None]
"""Any thread calls it with what is being read, how many are done, and how many there are if that is known."""

DEFAULT_CONCURRENCY = 8
DEFAULT_TIMEOUT = 60.0
_MICROVERSIONS = {"compute": "2.86", "placement": "1.36"}  # 2.86 is the first at which Nova validates extra specs


def segment(text: object) -> str:
    """Quote text as one segment of a URL's path."""
    if not fits_in_a_url(text):
        raise CloudError(f"the key or id {text!r} cannot be part of a URL", "list it, or its flavor, under `unmanaged`")
    return quote(str(text), safe="")


class Session:
    """Threads may share a session. At most `concurrency` requests are under way at once."""

    def __init__(self, config: Any, concurrency: int, timeout: float | None) -> None:
        from keystoneauth1.session import TCPKeepAliveAdapter

        self.concurrency = concurrency
        self._connection = open_connection(config)
        self._proxies = ServiceProxies(self._connection)
        self._keystoneauth = self._connection.session
        self._timeout = timeout or self._keystoneauth.timeout or DEFAULT_TIMEOUT
        self._keystoneauth.timeout = self._timeout
        for scheme in ("http://", "https://"):
            self._keystoneauth.session.mount(scheme, TCPKeepAliveAdapter(pool_maxsize=concurrency + 1))
        self._slots = threading.BoundedSemaphore(concurrency)
        self._waits_for_slot = self._rate_limited = self._retries = True
        self._has_system_scope = False
        self._before_write: Callable[[], None] = _do_nothing
        self._report: ProgressReport = lambda *_: None
        self.auth_url = public_url(config.get_auth_args().get("auth_url", ""))
        self.login = Login(self._keystoneauth, self.auth_url)
        self.microversion = self._discover_compute()
        """The highest microversion that the compute API offers."""
        self.region = self._proxies.region
        if not self.offers(_MICROVERSIONS["compute"]):
            raise CloudError(f"the compute API offers {self.microversion} at most, and flavorctl needs 2.86 (Ussuri)")

    @property
    def project_id(self) -> str | None:
        """The project that the credentials are scoped to."""
        return self._call_sdk("logging in", self._keystoneauth.get_project_id)  # type: ignore[no-any-return]

    def offers(self, microversion: str) -> bool:
        return version_tuple(self.microversion) >= version_tuple(microversion)

    def scoped_to(self, project_id: str) -> "Session":
        """Log the same user in to another project, in which that user needs a role."""
        from flavorctl.cloud.settings import with_scope

        return Session(with_scope(self._connection.config, project_id), self.concurrency, self._timeout)

    def with_system_scope(self) -> "Session | None":
        """A view of this session whose requests have the system scope, or None if the user cannot get that."""
        other = copy.copy(self)
        other._has_system_scope = True
        return other if other._system_token() else None

    def checking_writes(self, check: Callable[[], None]) -> "Session":
        """A view of this session that calls `check` just before it sends a write. `check` raises to stop the write."""
        other = copy.copy(self)
        other._before_write = check
        return other

    def reporting_to(self, report: ProgressReport) -> "Session":
        """A view of this session that reports the progress of its listings, and of each `map` that has a title."""
        other = copy.copy(self)
        other._report = report
        return other

    def ahead_of_others(self) -> "Session":
        """A view of this session whose requests wait neither for other requests nor for the limits of clouds.yaml."""
        other = copy.copy(self)
        other._waits_for_slot = other._rate_limited = False
        return other

    def without_waiting(self, timeout: float, *, rate_limited: bool = False) -> "Session":
        """A view of this session whose requests wait for nothing: no other request, no login and no retry.

        A transient failure is raised as such, so that the caller can retry. With `rate_limited`, a request still waits
        for the `rate_limit` and `concurrency` of clouds.yaml.
        """
        other = self.ahead_of_others()
        other._retries, other._rate_limited, other._timeout = False, rate_limited, min(timeout, self._timeout)
        return other

    def request(
        self,
        service: Service,
        method: str,
        path: str,
        body: object = None,
        *,
        microversion: str | None = None,
        accept: Collection[int] = (),
        repeatable: bool = True,
    ) -> Reply:
        """Send a request, and raise CloudError for a failure whose status is not in `accept`.

        After a transient failure the request is sent again, although the first attempt may have taken effect. Callers
        `accept` the 409 or 404 that this gives. A request that would do its work twice, such as a boot, is not
        `repeatable`.
        """
        proxy = self._proxy(service)
        description = f"{service} {method} {path.partition('?')[0]}"

        def send() -> Any:
            token = self._system_token()
            slot = self._slots if self._waits_for_slot else nullcontext()
            with slot, translating_errors(description, self.auth_url, self._timeout):
                response = proxy.send(
                    method,
                    path,
                    body,
                    microversion=microversion or _MICROVERSIONS.get(service),
                    timeout=self._timeout,
                    rate_limited=self._rate_limited,
                    before_sending=_do_nothing if method == "GET" else self._before_write,
                    token=token,
                )
            log.debug("%s: %s", description, response.status_code)
            return response

        def send_with_valid_token() -> Any:
            self.login.renew_if_due()
            response = send()
            if response.status_code != 401:
                return response
            self.login.replace(response.request.headers.get("X-Auth-Token"))
            return send()

        if not self._retries:
            reply = read_reply(send(), description)
        else:
            reply = with_retries(
                lambda: read_reply(send_with_valid_token(), description), ATTEMPTS if repeatable else 1
            )
        if reply.status >= 400 and reply.status not in accept:
            raise reply.error(self.login.rights_fix if reply.status == 403 else None)
        return reply

    def get(self, service: Service, path: str) -> Reply:
        return self.request(service, "GET", path)

    def get_if_exists(self, service: Service, path: str, field: str, expected: type[T]) -> T | None:
        """One field of the reply, or None if the service answers 404."""
        reply = self.request(service, "GET", path, accept=(404,))
        return None if reply.status == 404 else reply.field(field, expected)

    def list_all(
        self, path: str, field: str, expected: type[list[T]], microversion: str | None = None, **query: str
    ) -> list[T]:
        """Read all pages of one of Nova's listings.

        Nova answers 400 if the last item of a page is deleted before the next page is read. The listing then restarts.
        """
        for _ in range(ATTEMPTS):
            items: list[T] = []
            pages_read = 0
            for page in self._pages(path, field, microversion, query):
                if page.status != 400:
                    items += page.field(field, expected)  # at once, as the JSON of all servers would fill the memory
                    pages_read += 1
                    self._report(field, len(items), None)
            if page.status != 400:
                self._report(field, len(items), len(items))
                return items
            if not pages_read:
                break
        raise page.error()

    def _pages(self, path: str, field: str, microversion: str | None, query: dict[str, str]) -> Iterator[Reply]:
        markers = set()
        while True:
            url = f"{path}?{urlencode(query)}"
            page = self.request("compute", "GET", url, microversion=microversion, accept=(400,))
            yield page
            if page.status == 400 or not (marker := _next_marker(page, field)):
                return
            if marker in markers:
                raise unexpected_reply(page.request, "it repeats an earlier page")
            markers.add(marker)
            query = query | {"marker": marker}

    def map(self, function: Callable[[T], R], items: Iterable[T], *, title: str | None = None) -> list[R]:
        """Call `function` on the items concurrently, and keep their order. A failure cancels the remaining calls."""
        listed, results = list(items), []
        pool = ThreadPoolExecutor(self.concurrency)
        try:
            for result in pool.map(function, listed):
                results.append(result)
                if title:
                    self._report(title, len(results), len(listed))
            return results
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def in_parallel(self, *reads: Callable[[], Any]) -> list[Any]:
        """Call the functions concurrently, and return their results in order."""
        return self.map(lambda read: read(), reads)

    def _discover_compute(self) -> str:
        try:
            return self._call_sdk("finding the compute API", self._proxies.discover_compute)
        except CloudError as error:
            if self.login.lacks_project and not error.fix:  # the catalog then lacks the URLs that hold a project's id
                error.fix = self.login.rights_fix
            raise

    def _proxy(self, service: Service) -> ServiceProxy:
        return self._call_sdk(f"finding the {service} API", lambda: self._proxies.find(service))

    def _system_token(self) -> str | None:
        return self.login.system_token(self._proxy("identity").url) if self._has_system_scope else None

    def _call_sdk(self, description: str, call: Callable[[], T]) -> T:
        """Call a function of the SDK that may send requests of its own, with retries and with our error messages."""

        def attempt() -> T:
            with translating_errors(description, self.auth_url, self._timeout):
                return call()

        return with_retries(attempt)


def _next_marker(page: Reply, field: str) -> str | None:
    """The marker with which to ask for the next page, or None if this is the last."""
    if field == "hypervisors":
        # _get_hypervisors drops the nodes with no service or host mapping after it has cut the page, and a page that
        # is short gets no link. So only an empty page is the last.
        listed = page.field(field, list[IdBody])
        return listed[-1].id if listed else None
    links = page.field(f"{field}_links", list[LinkBody], default=[])
    next_url = next((link.href for link in links if link.rel == "next"), None)
    if not next_url:
        return None
    if field == "servers" and {body.status for body in page.field(field, list[CommonServerBody])} == {"UNKNOWN"}:
        return None  # Nova fills a short page with the servers of a cell that is down, and fails on such a marker.
    # Only the marker is taken: behind a proxy the link's host is often wrong, and would get our token.
    markers = parse_qs(next_url.partition("?")[2]).get("marker")
    if not markers:
        raise unexpected_reply(page.request, "it links to a next page, but names no marker")
    return markers[0]


def _do_nothing() -> None:
    pass
