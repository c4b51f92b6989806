"""Retry the failures that are transient, and turn the libraries' exceptions into messages for the user."""

import logging
import random
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from flavorctl.errors import CloudError

T = TypeVar("T")

ATTEMPTS = 6
_TIMED_OUT_ATTEMPTS = 3
FIRST_PAUSE = 0.1
TRANSIENT_STATUSES = frozenset({429, 500, 502, 503, 504})
# keystoneauth and requests do not check what they receive, and raise these when it has the wrong form.
UNCHECKED_DATA_ERRORS = (LookupError, TypeError, AttributeError, ValueError, OverflowError, RecursionError)

log = logging.getLogger("flavorctl")


class TransientError(CloudError):
    """A failure that may not happen again. `wait` is the pause in seconds that the service asks for."""

    def __init__(
        self,
        message: str,
        fix: str | None = None,
        status: int | None = None,
        *,
        wait: float = 0,
        attempts: int = ATTEMPTS,
    ) -> None:
        super().__init__(message, fix, status)
        self.wait, self.attempts = wait, attempts


def pause(attempt: int, at_least: float = 0) -> None:
    """Wait about twice as long after each attempt. The random part keeps threads from retrying in step."""
    time.sleep(max(at_least, FIRST_PAUSE * 2**attempt * random.uniform(0.5, 1)))


def with_retries(attempt: Callable[[], T], attempts: int = ATTEMPTS) -> T:
    """Try again after each transient failure. The last is raised as a plain CloudError, so no caller retries it."""
    number = 0
    while True:
        try:
            return attempt()
        except TransientError as failure:
            number += 1
            if number >= min(attempts, failure.attempts):
                raise CloudError(failure.message, failure.fix, failure.status) from None
            log.info("%s; trying again", failure.message)
            pause(number - 1, failure.wait)


def unexpected_reply(request: str, problem: str) -> CloudError:
    """The error for a reply that the service's API does not allow. It has no status, as it is no refusal."""
    fix = "check that the endpoint is that service's; if it is, report this with the cloud's release"
    return CloudError(f"the reply to {request} has an unexpected form: {problem}", fix)


@contextmanager
def translating_errors(description: str, auth_url: str, timeout: float) -> Iterator[None]:
    """Turn the libraries' exceptions into messages. Their own text is left out where it may quote a password."""
    from keystoneauth1 import exceptions
    from openstack.exceptions import SDKException

    try:
        yield
    except exceptions.Unauthorized:
        fix = "check the user name, password, domain and project in clouds.yaml or the OS_* variables"
        raise CloudError(f"Keystone at {auth_url} refused the credentials", fix, 401) from None
    except exceptions.ConnectTimeout:
        message, fix = f"{description}: no reply within {timeout:g} s", "try again, or raise --request-timeout"
        raise TransientError(message, fix, attempts=_TIMED_OUT_ATTEMPTS) from None
    except exceptions.SSLError as error:
        raise _tls_failure(description, error) from None
    except (exceptions.ConnectionError, exceptions.DiscoveryFailure):
        fix = "check the address, the network and that the service is up"
        raise TransientError(f"{description}: cannot reach the cloud, or the connection broke", fix) from None
    except exceptions.HttpError as refusal:
        kind = TransientError if refusal.http_status in TRANSIENT_STATUSES else CloudError
        raise kind(f"{description} failed with {refusal.http_status}", status=refusal.http_status) from None
    except (exceptions.ClientException, SDKException, OSError) as other:
        raise CloudError(f"{description}: {other}") from None
    except UNCHECKED_DATA_ERRORS:
        raise unexpected_reply(description, "the client library cannot read it") from None


def _tls_failure(description: str, error: BaseException) -> CloudError:
    cause: BaseException | None = error
    while cause and not isinstance(cause, ssl.SSLCertVerificationError):
        cause = cause.__cause__ or cause.__context__
    if isinstance(cause, ssl.SSLCertVerificationError):
        return CloudError(
            f"{description}: the server's TLS certificate is not accepted: {cause.verify_message.rstrip('.')}",
            "for a private CA, give its certificate as cacert in clouds.yaml, or as OS_CACERT",
        )
    fix = "check that the address speaks HTTPS, and whether it needs cert and key in clouds.yaml, or OS_CERT and OS_KEY"
    return TransientError(f"{description}: TLS failed", fix, attempts=2)
