"""What an apply did, and the record of it that `apply --record` saves."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timezone
from typing import Literal

from flavorctl.errors import FlavorctlError
from flavorctl.findings import Finding
from flavorctl.model import Server
from flavorctl.plan.steps import Step
from flavorctl.plan.values import Plan


@dataclass(frozen=True, slots=True)
class StepResult:
    step: Step
    status: Literal["done", "failed", "skipped"]
    reason: str | None = None
    fix: str | None = None


@dataclass(frozen=True, slots=True)
class ApplyOutcome:
    results: tuple[StepResult, ...] = ()
    differing: tuple[str, ...] = ()
    """A message for each object that, when it was read back, was not as planned."""
    interrupted: bool = False
    errors: tuple[FlavorctlError, ...] = ()
    """The failures that belong to no step."""
    servers_without_specs: tuple[Server, ...] = ()

    @property
    def finished(self) -> bool:
        return not (self.differing or self.errors) and all(result.status == "done" for result in self.results)

    @property
    def succeeded(self) -> bool:
        return self.finished and not self.servers_without_specs


@dataclass(frozen=True, slots=True)
class ApplyRecord:
    """`finished` and `outcome` are None until the apply ends. A run that is killed leaves its record that way."""

    plan: Plan
    findings: Sequence[Finding]
    started: datetime = field(default_factory=lambda: datetime.now(timezone.utc))
    finished: datetime | None = None
    outcome: ApplyOutcome | None = None

    def ended_with(self, outcome: ApplyOutcome) -> "ApplyRecord":
        return replace(self, finished=datetime.now(timezone.utc), outcome=outcome)
