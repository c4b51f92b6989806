"""Carry out plans on clouds in memory, and read back the records that apply would have written."""

import json
import random

from flavorctl.apply.outcome import ApplyOutcome, ApplyRecord, StepResult
from flavorctl.model import Aggregate
from flavorctl.plan.steps import CreateFlavor
from flavorctl.plan.undo import load_record
from flavorctl.plan.unfinished import Replacement, Unfinished
from flavorctl.report.outcome import record_json
from flavorctl.stored import json_default
from tests.builders.replay import interleaving, write

NEWER_KEYS = ("catalog", "release", "declarations", "unmanaged_keys", "new_flavor_ids", "rxtx_factors", "undoes")


def carried_out(folder, plan, cloud, rng=None, writes=None, killed=False, older=False):
    """Return the cloud after that many writes, the apply's record, and the replaces that the cloud has recorded."""
    steps = list(interleaving(plan.stages, rng or random.Random(0)))
    done, left = steps[:writes], steps[len(steps) if writes is None else writes :]
    record = ApplyRecord.before_writing(plan, [], cloud)
    under_way = {(step.kind, step.name) for step in done} & {(step.kind, step.name) for step in left}
    under_way &= {(change.kind, change.name) for change in plan.changes if change.action == "replace"}
    created = [step for step in steps if isinstance(step, CreateFlavor)]
    unfinished = Unfinished(
        [Replacement(cloud.flavors[step.name], step.flavor) for step in created if ("flavor", step.name) in under_way],
        [Aggregate(name) for kind, name in under_way if kind == "aggregate"],
    )
    for step in done:
        cloud = write(cloud, step)
    if not killed:
        results = [*(StepResult(step, "done") for step in done), *(StepResult(step, "skipped") for step in left)]
        ids = {step.name: cloud.flavors[step.name].id for step in created if step in done and not step.flavor.id}
        record = record.ended_with(ApplyOutcome(tuple(results), new_flavor_ids=ids))
    fields = {key: value for key, value in record_json(record).items() if not (older and key in NEWER_KEYS)}
    (folder / "record.json").write_text(json.dumps(fields, default=json_default))
    return cloud, load_record(folder / "record.json"), unfinished


def contents(cloud):
    """All that an undo promises to bring back."""
    traits = {node.root.name: node.root.traits for node in cloud.nodes}
    limits = {project: own for project, own in cloud.quotas.limits.items() if own}
    return cloud.flavors, cloud.aggregates, traits, cloud.quotas.nova, limits
