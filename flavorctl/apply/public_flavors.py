"""Create a public flavor so that it is bootable without its extra specs for as short a time as Nova allows."""

import math
import time
from collections.abc import Callable, Mapping
from itertools import chain, repeat

from flavorctl.cloud import flavors
from flavorctl.cloud.failures import TransientError, with_retries
from flavorctl.cloud.session import Session
from flavorctl.errors import CloudError
from flavorctl.model import Flavor
from flavorctl.nova.releases import Release

# How many seconds the first attempts wait for a reply. Later ones get the usual timeout, in case the cloud is slow.
FIRST_TIMEOUTS = (5.0, 15.0)


class PublicFlavors:
    """The time between a flavor's create and its specs is called its gap here."""

    def __init__(self, session: Session, urgent_session: Session, release: Release) -> None:
        """`urgent_session` is for the requests that close the gap, which go ahead when others have to wait."""
        self._session, self._urgent_session, self._release = session, urgent_session.ahead_of_others(), release
        self.maybe_without_specs: set[str] = set()
        """The flavors that a failure may have left in the cloud without their specs."""
        self.last_gap_ended = -math.inf
        """A value of `time.monotonic`."""

    def create(self, flavor: Flavor, specs: Mapping[str, str], created: Callable[[], None]) -> None:
        """No retry waits while the flavor lacks its specs: the flavor is deleted first, and then created again.

        `created` is called at the end if the create went through, even if setting the specs then failed.
        """
        timeouts, reached_specs = chain(FIRST_TIMEOUTS, repeat(math.inf)), False

        def attempt() -> None:
            nonlocal reached_specs
            self._session.login.renew_if_due()
            timeout, reached_specs = next(timeouts), False
            # The create may wait for the rate limit, because the gap begins only when it is sent.
            self._create(self._session.without_waiting(timeout, rate_limited=True), flavor)
            reached_specs = True
            self._set_specs(self._urgent_session.without_waiting(timeout), flavor, specs)

        try:
            with_retries(attempt)
        finally:
            self.last_gap_ended = time.monotonic()
            if reached_specs:
                created()

    def _create(self, session: Session, flavor: Flavor) -> None:
        try:
            flavors.create_flavor(session, flavor)
        except TransientError as failure:
            self.maybe_without_specs.add(flavor.name)
            if not flavors.was_created(self._urgent_session, flavor):
                if failure.status not in (None, 502, 504):  # after those, Nova may still be at work on it
                    self.maybe_without_specs.discard(flavor.name)
                raise
        self.maybe_without_specs.add(flavor.name)

    def _set_specs(self, session: Session, flavor: Flavor, specs: Mapping[str, str]) -> None:
        try:
            flavors.set_specs(session, str(flavor.id), specs, self._release)
        except CloudError as failure:
            if failure.status != 404:  # after a 404, any flavor with this id is somebody else's
                self._delete_again(flavor, failure)
                failure.message += "; the incomplete flavor was deleted again"
            self.maybe_without_specs.discard(flavor.name)
            raise
        self.maybe_without_specs.discard(flavor.name)

    def _delete_again(self, flavor: Flavor, failure: CloudError) -> None:
        try:
            flavors.delete_flavor(self._urgent_session, str(flavor.id))
        except CloudError as second:
            message = f"{failure.message}; the flavor is public without its specs, as deleting it failed too"
            raise CloudError(f"{message} ({second.message})", "apply again at once") from None
