"""A service's reply to one request. All JSON from the cloud becomes typed values here."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import urlsplit

from flavorctl.cloud.failures import TRANSIENT_STATUSES, UNCHECKED_DATA_ERRORS, TransientError, unexpected_reply
from flavorctl.cloud.faults import classify
from flavorctl.errors import CloudError
from flavorctl.shapes import ShapeError, convert

T = TypeVar("T")

_LONGEST_RETRY_AFTER = 30
_SETTINGS_FIX = "check them in clouds.yaml or the OS_* variables, and in the service catalog"


@dataclass(frozen=True, slots=True)
class Reply:
    status: int
    json: Any
    request: str
    """The service, method and path, for messages."""

    def decode(self, expected: type[T]) -> T:
        """The whole body as a value of the expected type."""
        return self._convert(self.json, expected)

    def field(self, name: str, expected: type[T], default: T | None = None) -> T:
        """One field of the body. If it is absent or null and there is no default, that is an error."""
        value = self.decode(dict[str, Any]).get(name)
        if value is None and default is not None:
            return default
        return self._convert(value, expected, name)

    def error(self, fix: str | None = None) -> CloudError:
        """The error to raise for a reply that reports a failure."""
        fault = _fault_text(self.json)
        message = f"{self.request} failed with {self.status}: {fault}"
        return CloudError(message, fix, self.status, fault=fault, code=classify(fault))

    def _convert(self, value: object, expected: type[T], field: str = "") -> T:
        try:
            return convert(value, expected, field=field)
        except ShapeError as error:
            raise unexpected_reply(self.request, str(error)) from None


def read_reply(response: Any, request: str) -> Reply:
    """Parse a response of the requests library. A transient failure is raised, for the caller to retry."""
    if 300 <= response.status_code < 400:  # keystoneauth has followed every redirect that can be followed
        raise unexpected_reply(request, f"it is a redirect ({response.status_code}) that leads nowhere")
    try:
        reply = Reply(response.status_code, response.json() if response.content else None, request)
    except (ValueError, RecursionError):
        if response.ok:
            raise TransientError(f"{request} was answered with something other than JSON") from None
        reply = Reply(response.status_code, None, request)
    if reply.status in TRANSIENT_STATUSES or reply.status == 401:
        raise TransientError(reply.error().message, status=reply.status, wait=_retry_after(response.headers))
    return reply


def describe_request(service: str, response: Any) -> str:
    """The service, method and path of a request that keystoneauth sent by itself."""
    return f"{service} {response.request.method} {urlsplit(response.url).path}"


@contextmanager
def naming_bad_replies(keystoneauth: Any, service: str) -> Iterator[list[str]]:
    """Name the request whose reply keystoneauth fails to read, and yield the list of the requests that were answered.

    No other thread may use the session meanwhile.
    """
    from keystoneauth1 import exceptions

    answered: list[str] = []

    def note(response: Any, **_: Any) -> None:
        answered.append(describe_request(service, response))

    keystoneauth.session.hooks["response"].insert(0, note)
    try:
        yield answered
    except (exceptions.DiscoveryFailure, exceptions.InvalidResponse, *UNCHECKED_DATA_ERRORS) as error:
        if isinstance(hidden := error.__context__, exceptions.ConnectionError | exceptions.HttpError):
            raise hidden from hidden.__context__  # version discovery hides the cause, such as a bad certificate
        if not answered:
            raise CloudError(f"the address or the settings for {service} cannot be used", _SETTINGS_FIX) from None
        is_discovery = isinstance(error, exceptions.DiscoveryFailure)
        problem = "it names no version of the API" if is_discovery else "the client library cannot read it"
        raise unexpected_reply(answered[-1], problem) from None
    finally:
        keystoneauth.session.hooks["response"].remove(note)


def _retry_after(headers: Mapping[str, str]) -> int:
    seconds = headers.get("Retry-After", "")
    return min(int(seconds), _LONGEST_RETRY_AFTER) if seconds.isdecimal() else 0


def _fault_text(body: object) -> str:
    """Nova and Keystone send {KIND: {"message": TEXT}}, and Placement sends {"errors": [{"detail": TEXT}]}."""
    fault = next(iter(body.values()), None) if isinstance(body, dict) else None
    fault = fault[0] if isinstance(fault, list) and fault else fault
    text = fault.get("message") or fault.get("detail") if isinstance(fault, dict) else None
    return " ".join(str(text or "no reason given").split())
