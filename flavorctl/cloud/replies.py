"""A service's reply to one request. All JSON from the cloud becomes typed values here."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from flavorctl.cloud.failures import TRANSIENT_STATUSES, TransientError
from flavorctl.cloud.faults import classify
from flavorctl.errors import CloudError
from flavorctl.shapes import ShapeError, convert

T = TypeVar("T")

_LONGEST_RETRY_AFTER = 30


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
            raise CloudError(
                f"the reply to {self.request} has an unexpected form: {error}",
                "check that the endpoint is that service's; if it is, report this with the cloud's release",
            ) from None


def read_reply(response: Any, request: str) -> Reply:
    """Parse a response of the requests library. A transient failure is raised, for the caller to retry."""
    try:
        reply = Reply(response.status_code, response.json() if response.content else None, request)
    except ValueError:
        if response.ok:
            raise TransientError(f"{request} was answered with something other than JSON") from None
        reply = Reply(response.status_code, None, request)
    if reply.status in TRANSIENT_STATUSES or reply.status == 401:
        raise TransientError(reply.error().message, status=reply.status, wait=_retry_after(response.headers))
    return reply


def _retry_after(headers: Mapping[str, str]) -> int:
    seconds = headers.get("Retry-After", "")
    return min(int(seconds), _LONGEST_RETRY_AFTER) if seconds.isdecimal() else 0


def _fault_text(body: object) -> str:
    """Nova and Keystone send {KIND: {"message": TEXT}}, and Placement sends {"errors": [{"detail": TEXT}]}."""
    fault = next(iter(body.values()), None) if isinstance(body, dict) else None
    fault = fault[0] if isinstance(fault, list) and fault else fault
    text = fault.get("message") or fault.get("detail") if isinstance(fault, dict) else None
    return " ".join(str(text or "no reason given").split())
