"""The checks of a verify run, and what became of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from flavorctl.cloud.boot_inputs import Image
from flavorctl.model import Node
from flavorctl.nova.request import BootRequest, ResourceRequest
from flavorctl.phrases import count

Status = Literal["planned", "passed", "failed", "skipped"]


@dataclass(frozen=True, slots=True)
class BootSettings:
    image: Image
    project: str
    """The id of the project that boots."""
    as_project: bool = False
    """It was named with --project, so its access counts."""
    network: str | None = None
    volume_size: int | None = None
    hints: Mapping[str, Sequence[str]] = field(default_factory=dict)
    bare_metal: bool = False


@dataclass(frozen=True, slots=True)
class Attempt:
    """One server to boot."""

    boot: BootRequest
    quota: Mapping[str, int]
    """What it takes of instances, cores and ram."""
    nodes: tuple[Node, ...]
    """The node that it is aimed at, or for a flavor's own boot those with room that the model would accept."""
    room: ResourceRequest
    """What must be free on one of `nodes` for "No valid host" to mean anything."""
    node_name: str | None = None
    """Set for bare metal, where the host alone does not name a machine."""
    aim_optional: bool = False
    """No host at all may take it, so a boot that names none proves the same."""
    contended: bool = False
    """Other servers hold NUMA cells or PCI devices on its nodes, and no API shows whether enough are left."""


@dataclass(frozen=True, slots=True)
class Check:
    flavor: str
    kind: Literal["lands", "refused"]
    target: str
    """Where it must land or must be refused: "class gpu"."""
    status: Status = "planned"
    reason: str = ""
    cure: str | None = None
    host: str | None = None
    """Where the server landed."""
    node: str | None = None
    explanation: tuple[str, ...] = ()
    seconds: float = 0
    attempt: Attempt | None = None
    prevented: bool = False
    """It was skipped because of the cloud's state, and not because the catalog or the options rule it out."""

    @property
    def aimed_at(self) -> str | None:
        return (self.attempt.node_name or self.attempt.boot.host) if self.attempt else None

    @property
    def title(self) -> str:
        return f"{'lands' if self.kind == 'lands' else 'is refused'} on {self.target}"

    def ended(self, status: Status, reason: str, cure: str | None = None) -> "Check":
        return replace(self, status=status, reason=reason, cure=cure)

    def prevented_by(self, reason: str, cure: str | None = None) -> "Check":
        return replace(self, status="skipped", reason=reason, cure=cure, prevented=True)


@dataclass(frozen=True, slots=True)
class FlavorResult:
    """A flavor's own boot, and the boots that must be refused."""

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
    server: str
    reason: str


@dataclass(frozen=True, slots=True)
class VerifyOutcome:
    checks: tuple[Check, ...]
    run: str | None = None
    """None where nothing was booted."""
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
            return (*self.notes, "nothing was checked, as every check was skipped")
        return self.notes

    @property
    def faults(self) -> list[str]:
        """What is wrong with the run as a whole."""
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
