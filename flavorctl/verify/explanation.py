"""Use the model of the scheduler to explain why a check failed."""

from dataclasses import replace

from flavorctl.errors import FaultCode
from flavorctl.explain.fixes import summarise
from flavorctl.explain.image import start_problems
from flavorctl.explain.promises import Promises
from flavorctl.explain.proposals import alias_advice
from flavorctl.nova.request import BootRequest
from flavorctl.nova.scheduler.outcome import PLACEMENT_STAGE
from flavorctl.phrases import count
from flavorctl.verify.room import hardware_outside_placement
from flavorctl.verify.values import Check

# The options of nova.conf that turn these prefilters on.
_PREFILTER_OPTIONS = {
    "isolate_aggregates": "enable_isolated_aggregate_filtering",
    "require_tenant_aggregate": "limit_tenants_to_placement_aggregate",
}
_SCHEDULER_DIFFERS = "so the scheduler that the catalog declares is probably not the real one"
_COMPARE_SETTINGS = "compare cloud.scheduler with the nova.conf of every nova-scheduler"


def with_explanation(promises: Promises, check: Check) -> Check:
    """Add an explanation to a check whose boot failed, unless the check already says how to fix that."""
    if check.status != "failed" or check.attempt is None or check.fix:
        return check
    boot = check.attempt.boot
    constraints = promises.constraints.get(check.node or "")
    if constraints and promises.breach(promises.classes_of(boot.flavor), str(boot.project), constraints):
        return _explain_wrong_host(promises, check, replace(boot, host=check.host))
    if check.kind == "refused":
        # Nova clears the host of a server whose build fails, but that fault shows that the scheduler chose one.
        if check.fault_code is FaultCode.BUILD_FAILED:
            return _explain_wrong_host(promises, replace(check, node=check.attempt.nodes[0].root.name), boot)
        return check.explained_by('only "No valid host" counts as a refusal')
    outcome = promises.scheduler.place(boot)
    if check.fault_code is FaultCode.BUILD_FAILED and (
        problems := list(start_problems(boot, check.attempt.nodes, promises.catalog.scheduler.nova))
    ):
        fixes = "; ".join(problem.suggestion or problem.rule.fix for problem in problems)
        return check.explained_by(*(f"by the model, {problem.message}" for problem in problems), fix=fixes)
    # Where the model finds no host either, its own fix is the better one.
    devices = check.attempt.room.guest.devices if outcome.possible_hosts else ()
    aliases = dict.fromkeys(device.alias for device in devices if check.fault_code is FaultCode.NO_VALID_HOST)
    alias_fix = alias_advice(" or ".join(aliases)) if aliases else None
    if not outcome.hosts:
        declared = promises.catalog.flavors.get(check.flavor)
        return check.explained_by(*summarise(promises.scheduler, boot, declared), fix=alias_fix)
    expected = f"by the model, {count(len(outcome.hosts), 'host')} should have taken it"
    if check.fault_code is not FaultCode.NO_VALID_HOST:
        return check.explained_by(f"{expected}, so the cause is probably not placement")
    lines = [f"{expected}, {_SCHEDULER_DIFFERS}"]
    if hardware := hardware_outside_placement(boot.flavor):
        lines.append(f"or the hosts lack the {' or '.join(sorted(hardware))} that it needs, which no API shows")
    return check.explained_by(*lines, fix=f"{alias_fix}; then {_COMPARE_SETTINGS}" if alias_fix else _COMPARE_SETTINGS)


def _explain_wrong_host(promises: Promises, check: Check, boot: BootRequest) -> Check:
    """Name the stage of scheduling that should have kept the server off the check's node."""
    for stage in promises.scheduler.explain(boot).stages:
        reason = next((rejection.message for rejection in stage.rejections if check.node in rejection.nodes), None)
        if reason is None:
            continue
        name = _PREFILTER_OPTIONS.get(stage.name, stage.name)
        if stage.optional:
            line = f"{name} would have refused it ({reason}), and the catalog does not say whether that is on"
            return check.explained_by(line, fix=f"turn {name} on in nova.conf, and declare cloud.scheduler")
        line = f"by the model, {name} should have refused it ({reason}), {_SCHEDULER_DIFFERS}"
        if stage.name == PLACEMENT_STAGE:
            return check.explained_by(line, fix=_COMPARE_SETTINGS)
        return check.explained_by(line, fix=f"check that {name} is on for every nova-scheduler")
    where = boot.host or check.target
    line = f"the model agrees: nothing in the cloud or in the declared scheduler keeps it off {where}"
    return check.explained_by(line, fix="`flavorctl plan` shows what has drifted, or what the catalog lacks")
