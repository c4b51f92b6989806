"""The checks of a verify run, and their results."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from flavorctl.cloud.boot_inputs import Image
from flavorctl.errors import FaultCode
from flavorctl.model import Node
from flavorctl.nova.request import BootRequest, ResourceRequest
from flavorctl.phrases import count

Status = Literal["planned", "passed", "failed", "skipped"]


@dataclass(frozen=True, slots=True)
class BootSettings:
    """What all the boots of a run have in common."""

    image: Image
    project: str
    """The id of the project that boots."""
    as_project: bool = False
    """The user named the project with --project, so the checks respect its access to flavors."""
    network: str | None = None
    volume_size: int | None = None
    hints: Mapping[str, Sequence[str]] = field(default_factory=dict)
    bare_metal: bool = False


@dataclass(frozen=True, slots=True)
class Attempt:
    """One server to boot."""

    boot: BootRequest
    quota: Mapping[str, int]
    """The instances, cores and ram that the server takes from the project's quota."""
    nodes: tuple[Node, ...]
    """The node that the server is aimed at. For a `lands` check, some nodes that have room and should accept it."""
    room: ResourceRequest
    """What must be free on one of `nodes` for "No valid host" to mean anything."""
    node_name: str | None = None
    """This is set for bare metal, where the host alone does not name a machine."""
    aim_optional: bool = False
    """No host at all may take the server, so a boot that names no host proves the same."""
    contended: bool = False
    """Other servers hold NUMA cells or PCI devices on its nodes, and no API shows whether enough are left."""


@dataclass(frozen=True, slots=True)
class Check:
    """A claim that a flavor lands on some hosts or is refused there, and the result of testing it."""

    flavor: str
    kind: Literal["lands", "refused"]
    target: str
    """Where the server must land or must be refused, such as "class gpu"."""
    status: Status = "planned"
    reason: str = ""
    fix: str | None = None
    host: str | None = None
    """Where the server landed."""
    node: str | None = None
    explanation: tuple[str, ...] = ()
    seconds: float = 0
    attempt: Attempt | None = None
    """None if the check was decided without a boot."""
    fault_code: FaultCode | None = None
    """Why the server went to ERROR, if it did."""
    prevented: bool = False
    """The check was skipped because of the cloud's state, and not because the catalog or the options rule it out."""

    @property
    def aimed_at(self) -> str | None:
        return (self.attempt.node_name or self.attempt.boot.host) if self.attempt else None

    @property
    def zone(self) -> str | None:
        """The zone that the boot names."""
        return self.attempt.boot.zone if self.attempt else None

    @property
    def title(self) -> str:
        return f"{'lands' if self.kind == 'lands' else 'is refused'} on {self.target}"

    def ended(self, status: Status, reason: str, fix: str | None = None) -> "Check":
        return replace(self, status=status, reason=reason, fix=fix)

    def prevented_by(self, reason: str, fix: str | None = None) -> "Check":
        return replace(self, status="skipped", reason=reason, fix=fix, prevented=True)

    def explained_by(self, *lines: str, fix: str | None = None) -> "Check":
        return replace(self, explanation=lines, fix=fix)


@dataclass(frozen=True, slots=True)
class FlavorResult:
    """The checks of one flavor. `own` is the boot that must land, and `refusals` are those that must be refused."""

    own: Check
    refusals: tuple[Check, ...]

    @property
    def checks(self) -> tuple[Check, ...]:
        return (self.own, *self.refusals)

    @property
    def status(self) -> Status:
        if any(check.status == "failed" for check in self.checks):
            return "failed"
        proven = self.own.status == "passed" and not any(check.prevented for check in self.refusals)
        return "passed" if proven else "skipped"

    @property
    def reason(self) -> str:
        if failed := [check.reason for check in self.checks if check.status == "failed"]:
            return "; ".join(failed)
        if self.own.status != "passed":
            return self.own.reason or "not booted: this is a dry run"
        refused = [check.aimed_at or "" for check in self.refusals if check.status == "passed"]
        reason = self.own.reason + (f"; refused on {', '.join(refused)}" if refused else "")
        prevented = [f"not tried on {check.target}: {check.reason}" for check in self.refusals if check.prevented]
        skipped = len(self.refusals) - len(refused) - len(prevented)
        return "; ".join([reason, *prevented]) + (f"; {count(skipped, 'refusal check')} skipped" if skipped else "")


class Leftover(NamedTuple):
    """A server that the run could not remove."""

    server: str
    reason: str


@dataclass(frozen=True, slots=True)
class VerifyOutcome:
    checks: tuple[Check, ...]
    run: str | None = None
    """The run's id, or None if nothing was booted."""
    notes: tuple[str, ...] = ()
    leftovers: tuple[Leftover, ...] = ()
    interrupted: bool = False
    allow_skipped: bool = False

    @property
    def results(self) -> list[FlavorResult]:
        by_flavor: dict[str, list[Check]] = {}
        for check in self.checks:
            by_flavor.setdefault(check.flavor, []).append(check)
        return [FlavorResult(own, tuple(refusals)) for own, *refusals in by_flavor.values()]

    def fails_for_being_skipped(self, check: Check) -> bool:
        return check.prevented and not self.allow_skipped

    @property
    def all_notes(self) -> tuple[str, ...]:
        """A run can succeed with every check skipped, and must not then be taken for a proof."""
        if self.checks and all(check.status == "skipped" for check in self.checks):
            status = ". The exit status is 0 only because no check failed" if self.succeeded else ""
            return (*self.notes, f"this run proves nothing, as every check was skipped{status}")
        return self.notes

    @property
    def faults(self) -> list[str]:
        """The errors that concern the whole run and not one check."""
        faults = [f"{each.server} was not removed: {each.reason}" for each in self.leftovers]
        if self.interrupted:
            faults.append("the run was interrupted")
        elif not self.checks:
            faults.append("nothing could be checked: the catalog has no flavors")
        elif prevented := sum(map(self.fails_for_being_skipped, self.checks)):
            faults.append(f"the cloud's state prevented {count(prevented, 'check')}; --allow-skipped accepts that")
        return faults

    @property
    def succeeded(self) -> bool:
        return not self.faults and not any(check.status == "failed" for check in self.checks)
