"""Make the boots, judge each, and remove every server."""

import itertools
import re
import threading
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from flavorctl.cloud import boots
from flavorctl.cloud.boot_inputs import with_current_usage
from flavorctl.cloud.boots import CreateRequest, DeclinedError, ServerStatus
from flavorctl.cloud.session import Session
from flavorctl.errors import CloudError
from flavorctl.explain.promises import Promises
from flavorctl.lint.hints import request_hints
from flavorctl.simulate.room_for_one import free, has_room
from flavorctl.verify.explanation import explained
from flavorctl.verify.leftovers import REMOVAL_TIMEOUT, run_tag, server_tags
from flavorctl.verify.pacing import paced
from flavorctl.verify.values import Attempt, BootSettings, Check, Leftover, VerifyOutcome

NO_VALID_HOST = "No valid host was found"

# Nova's own driver, the unified one, and Cinder and Neutron as Nova passes them on.
_OVER_QUOTA = re.compile(r"quota exceeded|over a limit|over limit|exceeds allowed|limitexceeded|ports exceeded", re.I)
_IMAGE_TOO_LARGE = re.compile(r"too small for requested image|smaller than the minimum size")
_MAY_NOT_AIM = "requested_destination"  # the policy rule of the `host` field


class _Tried(NamedTuple):
    check: Check
    crowded: bool = False
    """The run's other servers may be the cause."""


@dataclass
class Runner:
    admin: Session
    """Watches and removes the servers, as a member is not shown their hosts."""
    booter: Session
    promises: Promises
    settings: BootSettings
    run: str
    timeout: float
    stop: threading.Event
    _numbers: "itertools.count[int]" = field(default_factory=lambda: itertools.count(1))
    _leftovers: dict[str, str] = field(default_factory=dict)

    def verify(
        self, checks: Sequence[Check], quota: Mapping[str, int], parallel: int, done: Callable[[Check], None]
    ) -> VerifyOutcome:
        """A flavor's own server could fill the host that another is aimed at, so the two kinds never overlap."""
        results = list(checks)
        try:
            for kind in ("lands", "refused"):
                due = [n for n, check in enumerate(checks) if check.kind == kind and check.attempt]
                for number, check in zip(
                    due, self._batch([checks[n] for n in due], quota, parallel, done), strict=True
                ):
                    results[number] = check
        finally:
            self._sweep()
        leftovers = tuple(Leftover(*each) for each in self._leftovers.items())
        judged = tuple(explained(self.promises, check) for check in results)
        return VerifyOutcome(judged, self.run, leftovers=leftovers, interrupted=self.stop.is_set())

    def _halted(self) -> bool:
        return self.stop.is_set() or bool(self._leftovers)

    def _batch(
        self, checks: Sequence[Check], quota: Mapping[str, int], parallel: int, done: Callable[[Check], None]
    ) -> list[Check]:
        alone = parallel == 1 or len(checks) == 1

        def work(number: int) -> _Tried:
            tried = self._try(checks[number])
            if alone or not tried.crowded:
                done(tried.check)
            return tried

        budget: dict[Hashable, int] = dict(quota.items())
        needs = [_needs(check.attempt, budget) for check in checks if check.attempt]
        tried = paced(work, needs, budget, parallel, self._halted)
        again = [] if alone else sorted(number for number in tried if tried[number].crowded)
        for number in again:
            del tried[number]
            if not self._halted():
                tried[number] = self._try(checks[number])
                done(tried[number].check)
        why = "the run was interrupted" if self.stop.is_set() else "the run stopped, as a server could not be removed"
        return [tried[n].check if n in tried else check.prevented_by(why) for n, check in enumerate(checks)]

    def _try(self, check: Check) -> _Tried:
        assert check.attempt
        started = time.monotonic()
        try:
            tried = self._boot(check, check.attempt)
        except DeclinedError as error:
            if _MAY_NOT_AIM in error.fault and check.attempt.aim_optional:
                unaimed = replace(check.attempt, boot=replace(check.attempt.boot, host=None), node_name=None)
                return self._try(replace(check, attempt=replace(unaimed, aim_optional=False)))
            tried = self._declined(check, error.fault)
        except CloudError as error:
            tried = _Tried(check.ended("failed", error.message, error.cure))
        return tried._replace(check=replace(tried.check, seconds=time.monotonic() - started))

    def _boot(self, check: Check, attempt: Attempt) -> _Tried:
        order = CreateRequest(
            f"{run_tag(self.run)}-{next(self._numbers)}",
            server_tags(self.run, self.timeout),
            str(attempt.boot.flavor.id),
            self.settings.image.id,
            self.settings.network,
            self.settings.volume_size,
            attempt.boot.host,
            attempt.node_name,
            request_hints(attempt.boot.hints),
        )
        server_id, server = boots.create(self.booter, self.admin, order), None
        try:
            server = boots.wait_until_built(self.admin, server_id, self.timeout, self.stop)
            if server is None:
                return _Tried(check.ended("failed", "someone else deleted the server before it was built"))
            return self._judge(replace(check, host=server.host, node=server.node), attempt, server)
        finally:
            self._remove(server_id, server.volumes if server else ())

    def _declined(self, check: Check, message: str) -> _Tried:
        message = message.rstrip(".")
        if _OVER_QUOTA.search(message):
            return _Tried(check.prevented_by(f"over quota: {message}", "raise the quota"), crowded=True)
        if _MAY_NOT_AIM in message:
            project = self.promises.directory.label(self.settings.project)
            cure = f"give the user the admin role in project {project}"
            # --project asks for that project's view, which is often a member's.
            skipped = check.ended("skipped", "Nova lets only an admin aim a server at a host", cure)
            return _Tried(replace(skipped, prevented=not self.settings.as_project))
        if _IMAGE_TOO_LARGE.search(message):
            return _Tried(check.ended("skipped", f"the image does not fit: {message}", "name a smaller image"))
        if check.kind == "refused":
            return _Tried(check.prevented_by(f"the request never reached the scheduler: {message}"))
        return _Tried(check.ended("failed", f"Nova refused the request: {message}"))

    def _judge(self, check: Check, attempt: Attempt, server: ServerStatus) -> _Tried:
        fault = server.fault.rstrip(".")
        if server.host and (wrong := self._wrong_host(check, attempt, server)):
            return _Tried(wrong)
        if server.status == "ACTIVE":
            if not server.host:
                return _Tried(check.ended("failed", "Nova's policy hides the server's host", "use the admin role"))
            return _Tried(check.ended("passed", f"landed on {server.host}"))
        if server.status != "ERROR":
            if self.stop.is_set():
                return _Tried(check.prevented_by("the run was interrupted"))
            reason = f"timed out: the server was still in {server.status} after {self.timeout:g} s"
            return _Tried(check.ended("failed", reason, "raise --timeout"))
        if _OVER_QUOTA.search(fault):  # the conductor counts again once a host is chosen
            return self._declined(check, fault)
        if not fault.startswith(NO_VALID_HOST):
            where = f", aimed at {check.aimed_at}," if check.aimed_at else ""
            return _Tried(check.ended("failed", f"the server{where} went to ERROR: {fault or 'no reason given'}"))
        # Usage was read before the run, and other servers come and go.
        present = (with_current_usage(self.admin, node, attempt.room.resources) for node in attempt.nodes)
        if attempt.nodes and not any(has_room(node, attempt.room) for node in present):
            return _Tried(check.prevented_by(f"no room: {check.aimed_at or check.target} has filled up"), True)
        if attempt.contended:
            where = check.aimed_at or check.target
            reason = f"no valid host, but other servers on {where} may hold the NUMA cells or PCI devices that it needs"
            return _Tried(check.prevented_by(reason), crowded=check.kind == "lands")
        if check.kind == "refused":
            return _Tried(check.ended("passed", f"refused on {check.aimed_at or 'every host'}"))
        return _Tried(check.ended("failed", fault), crowded=bool(attempt.nodes))

    def _wrong_host(self, check: Check, attempt: Attempt, server: ServerStatus) -> Check | None:
        standing = self.promises.standing.get(server.node or "")
        if standing is None:
            return check.ended("failed", f"landed on {server.host}, which joined the cloud during the run")
        breach = self.promises.breach(self.promises.classes_of(attempt.boot.flavor), self.settings.project, standing)
        if breach is None and check.kind == "lands":
            return None
        verb = "landed on" if check.kind == "lands" else "was let onto"
        why = f", although {breach.why}" if breach else f", although it was aimed at {check.aimed_at}"
        return check.ended("failed", f"{verb} {server.host} ({standing.label}){why}")

    def _remove(self, server_id: str, volumes: tuple[str, ...]) -> None:
        try:
            boots.remove(self.admin, server_id, REMOVAL_TIMEOUT, volumes)
        except CloudError as error:
            self._leftovers[f"server {server_id}"] = error.message

    def _sweep(self) -> None:
        """For a server whose request was given up for lost, and arrived after all."""
        try:
            servers = boots.list_tagged(self.admin, run_tag(self.run))
        except CloudError as error:
            self._leftovers[f"any server with the tag {run_tag(self.run)}"] = error.message
            return
        strays = [server for server in servers if f"server {server.id}" not in self._leftovers]
        self.admin.map(lambda server: self._remove(server.id, server.volumes), strays)


def _needs(attempt: Attempt, budget: dict[Hashable, int]) -> dict[Hashable, int]:
    """A server that is wrongly let onto a host must not use up the room of another that is aimed there."""
    needs: dict[Hashable, int] = dict(attempt.quota.items())
    for node in attempt.nodes if attempt.boot.host else ():
        for name, amount in attempt.room.resources.items():
            if left := free(node, name):
                needs[node.root.name, name], budget[node.root.name, name] = amount, left
    return needs
