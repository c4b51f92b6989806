"""Get a session's token, renew it, and tell how long it lasts.

keystoneauth would renew the token inside any request, so that a failed login looked like that request's failure, and it
would give up a token that is still good when the renewal fails. So flavorctl decides when to log in again.
"""

import math
import threading
import time
from contextlib import AbstractContextManager, suppress
from datetime import datetime, timedelta, timezone
from email.utils import parsedate_to_datetime
from typing import Any

from flavorctl.cloud.failures import TransientError, translating_errors, with_retries
from flavorctl.errors import CloudError

# A token with fewer seconds left is renewed. If that fails, flavorctl begins no work that must not be left half done.
SHORTEST_LIFE = 120.0
_NEW_TOKEN_FIX = "if you log in with a token (OS_TOKEN), get a new one and run the command again"


class Login:
    """Threads may share a login."""

    def __init__(self, keystoneauth: Any, auth_url: str) -> None:
        self._keystoneauth, self._auth_url = keystoneauth, auth_url
        self._clock_offset = timedelta()
        self._renewing = threading.Lock()
        self._refusal: CloudError | None = None
        self._renewable: bool | None = None
        keystoneauth.session.hooks["response"].append(self._update_clock_offset)
        with_retries(self._log_in_first)
        keystoneauth.auth.reauthenticate = False
        self._logged_in_at = time.monotonic()
        self._next_renewal = self._logged_in_at + 1

    def now(self) -> datetime:
        """The time by the cloud's clock, which this machine's need not agree with."""
        return datetime.now(timezone.utc) + self._clock_offset

    @property
    def user(self) -> str:
        return str((self._access and self._access.username) or "an unnamed user")

    def renew_if_due(self) -> None:
        """Renew a token that expires soon. While it is still valid, a failure is ignored and no other thread waits."""
        left = self._seconds_left()
        if left <= 0:
            self.replace(self._access.auth_token)
        elif left < SHORTEST_LIFE and time.monotonic() >= self._next_renewal and self._renewing.acquire(blocking=False):
            try:
                with suppress(CloudError):
                    self._log_in_again()
            finally:
                self._renewing.release()

    def replace(self, token: str | None) -> None:
        """Log in again because `token` is no longer accepted, unless another thread has done so."""
        with self._renewing:
            if self._access and self._access.auth_token == token:
                self._log_in_again()

    def require_lasting_token(self) -> None:
        """Raise CloudError if the token is about to expire and a new login gives none that lasts longer."""
        self.renew_if_due()
        if self._seconds_left() >= SHORTEST_LIFE:
            return
        with self._renewing:
            if self._renewable is None:
                # Keystone counts in whole seconds, so an earlier login could not show whether the expiry moves.
                time.sleep(max(0, self._logged_in_at + 1 - time.monotonic()))
                with_retries(self._log_in_again)
        if not self._renewable and (left := self._seconds_left()) < SHORTEST_LIFE:
            raise CloudError(
                f"the token expires in {max(0, left):.0f} s and cannot be renewed, so no delete is begun with it",
                "get a new token, or use credentials that can log in again, and run the command again",
            )

    @property
    def _access(self) -> Any:
        """keystoneauth's AccessInfo for the token. It is None for the plugins that do not use Keystone."""
        return getattr(self._keystoneauth.auth, "auth_ref", None)

    def _seconds_left(self) -> float:
        access = self._access
        return float((access.expires - self.now()).total_seconds()) if access else math.inf

    def _update_clock_offset(self, response: Any, **_: Any) -> None:
        with suppress(ValueError):
            date = parsedate_to_datetime(response.headers.get("Date", ""))
            self._clock_offset = date.replace(tzinfo=timezone.utc) - datetime.now(timezone.utc)

    def _translating_errors(self, action: str) -> AbstractContextManager[None]:
        return translating_errors(f"{action} at {self._auth_url}", self._auth_url, self._keystoneauth.timeout)

    def _log_in_first(self) -> None:
        def refuse_challenge(response: Any, **_: Any) -> None:
            """keystoneauth would log in to repeat its version discovery, and wait for ever for its own lock."""
            if (response.request.method, response.status_code) == ("GET", 401) and "OS-FEDERATION" not in response.url:
                fix = "check that auth_url is Keystone's, and that no proxy before it asks for a login"
                raise CloudError(f"{self._auth_url} asks for credentials before it names its versions", fix, 401)

        hooks = self._keystoneauth.session.hooks["response"]
        hooks.append(refuse_challenge)
        try:
            with self._translating_errors("logging in"):
                self._keystoneauth.get_token()
        except CloudError as error:
            if error.status == 404:  # Keystone's answer to an expired token
                error.fix = f"check auth_url; {_NEW_TOKEN_FIX}"
            raise
        finally:
            hooks.remove(refuse_challenge)

    def _log_in_again(self) -> None:
        """The errors raised here have no status, because a caller would mistake it for that of its own request."""
        if self._refusal:  # asking again might lock the account
            raise CloudError(self._refusal.message, self._refusal.fix)
        old, began = self._access, time.monotonic()
        try:
            with self._translating_errors("logging in again"):
                new = self._keystoneauth.auth.get_auth_ref(self._keystoneauth)
        except TransientError as failure:
            self._renewable, self._next_renewal = None, time.monotonic() + 5
            raise TransientError(failure.message, failure.fix, attempts=failure.attempts) from None
        except CloudError as refusal:
            message = f"logging in again failed: {refusal.message}" if refusal.status == 401 else refusal.message
            self._renewable, self._refusal = False, CloudError(message, refusal.fix or _NEW_TOKEN_FIX)
            raise CloudError(message, self._refusal.fix) from None
        self._keystoneauth.auth.auth_ref = new
        if began - self._logged_in_at >= 1:
            # A token never outlasts the token or the application credential that it was made from.
            shortened = (old.expires - old.issued) - (new.expires - new.issued)
            self._renewable = new.expires > old.expires and shortened <= timedelta(seconds=1)
        self._logged_in_at = time.monotonic()
        self._next_renewal = self._logged_in_at + max(1, min(self._seconds_left(), SHORTEST_LIFE) / 2)
