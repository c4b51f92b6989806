"""What an apply did, and the record of it that apply saves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timezone
from typing import Literal

from flavorctl.errors import FlavorctlError
from flavorctl.findings import Finding
from flavorctl.model import Cloud, Server
from flavorctl.plan.changes import Kind, State
from flavorctl.plan.drift import untouched_states
from flavorctl.plan.steps import DeleteFlavor, Step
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
    new_flavor_ids: Mapping[str, str] = field(default_factory=dict)
    """The ids that the apply chose, for the flavors that its plan gave none."""

    @property
    def may_have_written(self) -> bool:
        return any(result.status != "skipped" for result in self.results)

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
    rxtx_factors: Mapping[str, float] = field(default_factory=dict)
    """Those of the flavors that the plan deletes, where they are not the default."""
    started: datetime = field(default_factory=lambda: datetime.now(timezone.utc))
    finished: datetime | None = None
    outcome: ApplyOutcome | None = None
    untouched: Mapping[Kind, Mapping[str, State]] = field(default_factory=dict)
    """The states of the catalog's other objects, from which a later plan tells drift."""
    markers_before: frozenset[str] | None = None
    marker: str | None = None
    """The markers that the cloud had, and the one that this apply added. They show whether a record is missing."""

    @classmethod
    def before_writing(cls, plan: Plan, findings: Sequence[Finding], existing: Cloud) -> "ApplyRecord":
        deleted = (existing.flavors[step.name] for step in plan.steps if isinstance(step, DeleteFlavor))
        factors = {flavor.name: flavor.rxtx_factor for flavor in deleted if flavor.rxtx_factor != 1}
        return cls(plan, findings, factors, untouched=untouched_states(plan, existing))

    def with_markers(self, before: frozenset[str], own: str | None) -> "ApplyRecord":
        return replace(self, markers_before=before, marker=own)

    def ended_with(self, outcome: ApplyOutcome) -> "ApplyRecord":
        return replace(self, finished=datetime.now(timezone.utc), outcome=outcome)
