"""What the model of the scheduler has to say about a check that failed."""

from dataclasses import replace

from flavorctl.explain.fixes import summarise
from flavorctl.explain.promises import Promises
from flavorctl.nova.request import BootRequest
from flavorctl.phrases import count
from flavorctl.simulate.room_for_one import uses_unseen_hardware
from flavorctl.verify.values import Check

_OPTIONS = {
    "isolate_aggregates": "enable_isolated_aggregate_filtering",
    "require_tenant_aggregate": "limit_tenants_to_placement_aggregate",
}
_NOT_THE_REAL_ONE = "so the scheduler that the catalog declares is probably not the real one"
_COMPARE = "compare cloud.scheduler with the nova.conf of every nova-scheduler"


def explained(promises: Promises, check: Check) -> Check:
    if check.status != "failed" or check.attempt is None or check.cure:
        return check
    boot = check.attempt.boot
    standing = promises.standing.get(check.node or "")
    if standing and promises.breach(promises.classes_of(boot.flavor), str(boot.project), standing):
        return _let_in(promises, check, replace(boot, host=check.host))
    if check.kind == "refused":
        # Nova clears the host of a server whose build fails, but such a fault comes from a compute node.
        if "Build of instance" in check.reason or "maximum number of retries" in check.reason:
            return _let_in(promises, replace(check, node=check.attempt.nodes[0].root.name), boot)
        return replace(check, explanation=('only "No valid host" counts as a refusal',))
    outcome = promises.scheduler.place(boot)
    if not outcome.hosts:
        return replace(check, explanation=tuple(summarise(promises.scheduler, boot)))
    expected = f"by the model, {count(len(outcome.hosts), 'host')} should have taken it"
    if not check.reason.startswith("No valid host"):
        return replace(check, explanation=(f"{expected}, so the cause is probably not placement",))
    lines = [f"{expected}, {_NOT_THE_REAL_ONE}"]
    if unseen := uses_unseen_hardware(boot.flavor):
        lines.append(f"or the hosts lack the {' or '.join(sorted(unseen))} that it needs, which no API shows")
    return replace(check, explanation=tuple(lines), cure=_COMPARE)


def _let_in(promises: Promises, check: Check, boot: BootRequest) -> Check:
    for stage in promises.scheduler.explain(boot).stages:
        why = next((each.message for each in stage.rejections if check.node in each.nodes), None)
        if why is None:
            continue
        name = _OPTIONS.get(stage.name, stage.name)
        if stage.optional:
            line = f"{name} would have refused it ({why}), and the catalog does not say whether that is on"
            return replace(check, explanation=(line,), cure=f"turn {name} on in nova.conf, and declare cloud.scheduler")
        line = f"by the model, {name} should have refused it ({why}), {_NOT_THE_REAL_ONE}"
        cure = _COMPARE if stage.name == "Placement" else f"check that {name} is on for every nova-scheduler"
        return replace(check, explanation=(line,), cure=cure)
    line = (
        f"the model agrees: nothing in the cloud or in the declared scheduler keeps it off {boot.host or check.target}"
    )
    return replace(
        check, explanation=(line,), cure="`flavorctl plan` shows what has drifted, or what the catalog lacks"
    )
