"""Boot the test servers, decide each check's result, and remove every server."""

import itertools
import threading
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from flavorctl.cloud import boots
from flavorctl.cloud.boot_inputs import with_current_usage
from flavorctl.cloud.boots import CreateRequest, DeclinedError, ServerStatus
from flavorctl.cloud.session import Session
from flavorctl.errors import CloudError, FaultCode
from flavorctl.explain.promises import Promises
from flavorctl.nova.hints import request_hints
from flavorctl.verify.explanation import with_explanation
from flavorctl.verify.leftovers import REMOVAL_TIMEOUT, run_tag, server_tags
from flavorctl.verify.pacing import run_within_budget
from flavorctl.verify.room import has_room, least_free
from flavorctl.verify.values import Attempt, BootSettings, Check, Leftover, VerifyOutcome


class _BootResult(NamedTuple):
    check: Check
    retry_alone: bool = False
    """The run's other servers may have caused this result, so the check is repeated when they are gone."""


@dataclass
class VerifyRunner:
    admin: Session
    """This session watches and removes the servers, because a member is not shown their hosts."""
    project_session: Session
    """This session boots them."""
    promises: Promises
    settings: BootSettings
    run: str
    timeout: float
    stop: threading.Event
    _numbers: "itertools.count[int]" = field(default_factory=lambda: itertools.count(1))
    _leftovers: dict[str, str] = field(default_factory=dict)

    def verify(
        self, checks: Sequence[Check], quota: Mapping[str, int], parallel: int, report_progress: Callable[[Check], None]
    ) -> VerifyOutcome:
        """Run the two kinds of check one after the other, as a server that lands could fill a host that is aimed at."""
        results = list(checks)
        try:
            for kind in ("lands", "refused"):
                due = [n for n, check in enumerate(checks) if check.kind == kind and check.attempt]
                finished = self._run_batch([checks[n] for n in due], quota, parallel, report_progress)
                for number, check in zip(due, finished, strict=True):
                    results[number] = check
        finally:
            self._remove_late_servers()
        leftovers = tuple(Leftover(*each) for each in self._leftovers.items())
        explained = tuple(with_explanation(self.promises, check) for check in results)
        return VerifyOutcome(explained, self.run, leftovers=leftovers, interrupted=self.stop.is_set())

    def _must_stop(self) -> bool:
        return self.stop.is_set() or bool(self._leftovers)

    def _run_batch(
        self, checks: Sequence[Check], quota: Mapping[str, int], parallel: int, report_progress: Callable[[Check], None]
    ) -> list[Check]:
        alone = parallel == 1 or len(checks) == 1

        def work(number: int) -> _BootResult:
            result = self._run_check(checks[number])
            if alone or not result.retry_alone:
                report_progress(result.check)
            return result

        budget: dict[Hashable, int] = dict(quota.items())
        needs = [_needs(check.attempt, budget) for check in checks if check.attempt]
        results = run_within_budget(work, needs, budget, parallel, self._must_stop)
        to_repeat = [] if alone else sorted(number for number in results if results[number].retry_alone)
        for number in to_repeat:
            del results[number]
            if not self._must_stop():
                results[number] = self._run_check(checks[number])
                report_progress(results[number].check)
        why = "the run was interrupted" if self.stop.is_set() else "the run stopped, as a server could not be removed"
        return [results[n].check if n in results else check.prevented_by(why) for n, check in enumerate(checks)]

    def _run_check(self, check: Check) -> _BootResult:
        assert check.attempt
        started = time.monotonic()
        try:
            result = self._boot(check, check.attempt)
        except DeclinedError as error:
            if error.code is FaultCode.MAY_NOT_NAME_HOST and check.attempt.aim_optional:
                unaimed = replace(check.attempt, boot=replace(check.attempt.boot, host=None), node_name=None)
                return self._run_check(replace(check, attempt=replace(unaimed, aim_optional=False)))
            result = self._evaluate_refusal(check, error.fault, error.code)
        except CloudError as error:
            result = _BootResult(check.ended("failed", error.message, error.fix))
        return result._replace(check=replace(result.check, seconds=time.monotonic() - started))

    def _boot(self, check: Check, attempt: Attempt) -> _BootResult:
        request = CreateRequest(
            f"{run_tag(self.run)}-{next(self._numbers)}",
            server_tags(self.run, self.timeout),
            str(attempt.boot.flavor.id),
            self.settings.image.id,
            self.settings.network,
            self.settings.volume_size,
            attempt.boot.host,
            attempt.node_name,
            request_hints(attempt.boot.hints),
            attempt.boot.zone,
        )
        server_id, server = boots.create(self.project_session, self.admin, request), None
        try:
            server = boots.wait_until_built(self.admin, server_id, self.timeout, self.stop)
            if server is None:
                return _BootResult(check.ended("failed", "someone else deleted the server before it was built"))
            return self._evaluate(replace(check, host=server.host, node=server.node), attempt, server)
        finally:
            self._remove(server_id, server.volumes if server else ())

    def _evaluate_refusal(self, check: Check, fault: str, code: FaultCode | None) -> _BootResult:
        """Decide a check whose request Nova refused for a reason other than scheduling."""
        fault = fault.rstrip(".")
        if code is FaultCode.OVER_QUOTA:
            return _BootResult(check.prevented_by(f"over quota: {fault}", "raise the quota"), retry_alone=True)
        if code is FaultCode.MAY_NOT_NAME_HOST:
            project = self.promises.directory.label(self.settings.project)
            fix = f"give the user the admin role in project {project}"
            # With --project the user is often only a member, so this is expected and does not fail the run.
            skipped = check.ended("skipped", "Nova lets only an admin aim a server at a host", fix)
            return _BootResult(replace(skipped, prevented=not self.settings.as_project))
        if code is FaultCode.IMAGE_TOO_LARGE:
            return _BootResult(check.ended("skipped", f"the image does not fit: {fault}", "name a smaller image"))
        if check.kind == "refused":
            return _BootResult(check.prevented_by(f"the request never reached the scheduler: {fault}"))
        return _BootResult(check.ended("failed", f"Nova refused the request: {fault}"))

    def _evaluate(self, check: Check, attempt: Attempt, server: ServerStatus) -> _BootResult:
        fault, code = server.fault.rstrip("."), server.fault_code
        if server.host and (wrong := self._failure_for_wrong_host(check, attempt, server)):
            return _BootResult(wrong)
        if server.status == "ACTIVE":
            if not server.host:
                return _BootResult(check.ended("failed", "Nova's policy hides the server's host", "use the admin role"))
            return _BootResult(check.ended("passed", f"landed on {server.host}"))
        if server.status != "ERROR":
            if self.stop.is_set():
                return _BootResult(check.prevented_by("the run was interrupted"))
            reason = f"timed out: the server was still in {server.status} after {self.timeout:g} s"
            return _BootResult(check.ended("failed", reason, "raise --timeout"))
        if code is FaultCode.OVER_QUOTA:  # the conductor counts again once a host is chosen
            return self._evaluate_refusal(check, fault, code)
        check = replace(check, fault_code=code)
        if code is not FaultCode.NO_VALID_HOST:
            where = f", aimed at {check.aimed_at}," if check.aimed_at else ""
            return _BootResult(check.ended("failed", f"the server{where} went to ERROR: {fault or 'no reason given'}"))
        # Usage was read before the run, and other servers come and go.
        current = (with_current_usage(self.admin, node, attempt.room.resources) for node in attempt.nodes)
        if attempt.nodes and not any(has_room(node, attempt.room) for node in current):
            reason = f"no room: {check.aimed_at or check.target} has filled up"
            return _BootResult(check.prevented_by(reason), retry_alone=True)
        if attempt.contended:
            where = check.aimed_at or check.target
            reason = f"no valid host, but other servers on {where} may hold the NUMA cells or PCI devices that it needs"
            return _BootResult(check.prevented_by(reason), retry_alone=check.kind == "lands")
        if check.kind == "refused":
            return _BootResult(check.ended("passed", f"refused on {check.aimed_at or 'every host'}"))
        return _BootResult(check.ended("failed", fault), retry_alone=bool(attempt.nodes))

    def _failure_for_wrong_host(self, check: Check, attempt: Attempt, server: ServerStatus) -> Check | None:
        constraints = self.promises.constraints.get(server.node or "")
        if constraints is None:
            return check.ended("failed", f"landed on {server.host}, which joined the cloud during the run")
        breach = self.promises.breach(self.promises.classes_of(attempt.boot.flavor), self.settings.project, constraints)
        if breach is None and check.kind == "lands":
            return None
        verb = "landed on" if check.kind == "lands" else "was let onto"
        why = f", although {breach.reason}" if breach else f", although it was aimed at {check.aimed_at}"
        return check.ended("failed", f"{verb} {server.host} ({constraints.label}){why}")

    def _remove(self, server_id: str, volumes: tuple[str, ...]) -> None:
        try:
            boots.remove(self.admin, server_id, REMOVAL_TIMEOUT, volumes)
        except CloudError as error:
            self._leftovers[f"server {server_id}"] = error.message

    def _remove_late_servers(self) -> None:
        """Remove any server whose request seemed to be lost, and reached Nova after all."""
        try:
            servers = boots.list_tagged(self.admin, run_tag(self.run))
        except CloudError as error:
            self._leftovers[f"any server with the tag {run_tag(self.run)}"] = error.message
            return
        late = [server for server in servers if f"server {server.id}" not in self._leftovers]
        self.admin.map(lambda server: self._remove(server.id, server.volumes), late)


def _needs(attempt: Attempt, budget: dict[Hashable, int]) -> dict[Hashable, int]:
    """Return what the boot takes, and add the free room of the node that it is aimed at to `budget`.

    A server that is wrongly let onto a host must not use up the room of another that is aimed there.
    """
    needs: dict[Hashable, int] = dict(attempt.quota.items())
    for node in attempt.nodes if attempt.boot.host else ():
        for name, amount in attempt.room.resources.items():
            if left := least_free(node, name):
                needs[node.root.name, name], budget[node.root.name, name] = amount, left
    return needs
