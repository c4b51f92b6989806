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

from flavorctl.cloud.bodies import TokenBody
from flavorctl.cloud.failures import TransientError, translating_errors, unexpected_reply, with_retries
from flavorctl.cloud.replies import describe_request, naming_bad_replies, read_reply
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
        keystoneauth.session.hooks["response"].extend([self._update_clock_offset, _check_token])
        self._system_token: tuple[str, str | None] | None = None
        """The token that was last exchanged for one with the system scope, and what Keystone gave for it."""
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

    @property
    def has_admin_role(self) -> bool:
        return bool(self._access) and "admin" in map(str.lower, self._access.role_names or ())

    @property
    def lacks_project(self) -> bool:
        """Whether the token is scoped to the system, to a domain or to nothing."""
        return bool(self._access) and not self._access.project_id

    @property
    def rights_fix(self) -> str:
        """What to do when a service refuses or hides what it gives to an admin."""
        if self.lacks_project:
            return (
                "the login is not scoped to a project, as Nova and Placement require: name one in which the user is an "
                "admin, with project_name in clouds.yaml or OS_PROJECT_NAME, in place of any system or domain scope"
            )
        if self.has_admin_role:
            return "these credentials have the admin role, so check what else the service's policy asks for"
        return "use credentials with the admin role"

    def system_token(self, identity_url: str) -> str | None:
        """Exchange the token for one with the system scope. None if the user has no role on the system.

        An application credential or a trust is bound to its project. An older Keystone answers 500 for the first.
        """
        from keystoneauth1.exceptions import Forbidden, Unauthorized
        from keystoneauth1.identity.v3 import Token

        def exchange() -> str | None:
            with self._translating_errors("logging in with the system scope"), suppress(Unauthorized, Forbidden):
                return Token(identity_url, token, system_scope="all").get_token(self._keystoneauth)
            return None

        if not self._access or self._access.trust_scoped or self._uses_application_credential:
            return None
        self.renew_if_due()
        with self._renewing:
            token = self._access.auth_token
            if not self._system_token or self._system_token[0] != token:  # the two expire together
                self._system_token = token, with_retries(exchange)
            return self._system_token[1]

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

    @property
    def _uses_application_credential(self) -> bool:
        try:
            return bool(self._access.application_credential)
        except KeyError:  # keystoneauth does not give None
            return False

    def _seconds_left(self) -> float:
        access = self._access
        return float((access.expires - self.now()).total_seconds()) if access else math.inf

    def _update_clock_offset(self, response: Any, **_: Any) -> None:
        with suppress(ValueError, OverflowError):
            date = parsedate_to_datetime(response.headers.get("Date", ""))
            if date.year < datetime.max.year:  # or `now` would soon overflow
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
            with self._translating_errors("logging in"), naming_bad_replies(self._keystoneauth, "identity"):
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


def _check_token(response: Any, **_: Any) -> None:
    """Refuse a token of the wrong form before keystoneauth takes it."""
    is_login = response.request.method == "POST" and response.url.partition("?")[0].endswith("/auth/tokens")
    if not is_login or response.status_code >= 300:
        return
    request = describe_request("identity", response)
    read_reply(response, request).field("token", TokenBody)
    if not response.headers.get("X-Subject-Token"):
        raise unexpected_reply(request, "the header X-Subject-Token is missing")
