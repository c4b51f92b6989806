"""Put the same requests to the scheduler model and to the lab's real scheduler."""

from dataclasses import asdict

from flavorctl.nova.scheduler.placement.stage import MISCOUNTED
from tests.builders.random_clouds import CUSTOM_TRAITS
from tests.lab.client import Accepted, LabError


def create_hosts(lab, world):
    """Create the world's hosts and aggregates, and return the names of each host's nodes."""
    known = {*lab.placement("GET", "/traits")["traits"], *CUSTOM_TRAITS}  # An older Placement has fewer traits.
    for shape in world.shapes:
        if "traits" in shape:
            shape["traits"] = [trait for trait in shape["traits"] if trait in known]
    node_names = lab.reset(hosts=world.shapes)
    for trait in CUSTOM_TRAITS:
        lab.placement("PUT", f"/traits/{trait}")
    for aggregate in world.aggregates:
        lab.create_aggregate(**aggregate)
    return node_names


def question(boot):
    flavor = {name: value for name, value in asdict(boot.flavor).items() if name != "projects"}
    hints = {name: values[0] if name == "group" else values for name, values in boot.hints.items()}
    asked = {name: getattr(boot, name) for name in ("zone", "host", "image_properties", "volume_backed")}
    return {"flavor": flavor, "project_id": boot.project, "hints": hints, **asked}


def answers(lab, boots):
    """Two bugs of Nova's end a request with an exception that the oracle passes on. A server would go to ERROR."""
    try:
        return lab.accepted_hosts_batch([question(boot) for boot in boots])
    except LabError as error:
        if len(boots) > 1:
            return [answer for boot in boots for answer in answers(lab, [boot])]
        if "alloc_reqs.extend(alloc_reqs_fallback)" in str(error):  # Placement refused the query for VCPU
            return [Accepted([], [])]
        if "in _compare_maxphysaddr_bits" in str(error):
            return [Accepted([], [], "AttributeError")]
        raise


def may_be_miscounted(outcome):
    """Placement's own answer for the undecided hosts turns on its row ids."""
    return set(outcome.undecided.values()) == {MISCOUNTED}


def disagreement(config, boot, trace, answer):
    """Describe how the model's trace differs from Nova's answer, or return None if they agree."""
    outcome = trace.outcome
    if may_be_miscounted(outcome):
        agrees = outcome.hosts <= set(answer) <= outcome.possible_hosts
    else:
        ours = (sorted(outcome.hosts), sorted(outcome.nodes), bool(outcome.refused), dict(outcome.undecided))
        agrees = ours == (answer, answer.nodes, bool(answer.refused), {}) and trace.stages[-1].hosts == set(answer)
    reasons = [(sorted(rejection.hosts), rejection.message) for rejection in trace.rejections]
    return None if agrees else f"{boot}\n{config}\nNova: {answer} {answer.refused}\nmodel: {outcome}\n{reasons}"
