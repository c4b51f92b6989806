"""Which vCPUs of a guest are pinned, and how: the first half of numa_get_constraints in Nova's virt/hardware.py."""

import re
from typing import NamedTuple

from flavorctl.findings import Problem
from flavorctl.nova.guest.specs import MAX_VCPUS, Refusal, Specs, cpu_set, is_true, whole_number
from flavorctl.phrases import count
from flavorctl.rules.guest import CPU_MASK, CPU_POLICY_CONFLICT, NEEDS_PINNING

POLICY = "hw:cpu_policy"
THREAD_POLICY = "hw:cpu_thread_policy"
EMULATOR_POLICY = "hw:emulator_threads_policy"
_DEDICATED_MASK = "hw:cpu_dedicated_mask"
_REALTIME = "hw:cpu_realtime"
_REALTIME_MASK = "hw:cpu_realtime_mask"

# Nova anchors these at the start only, and knows no group suffix here but a number.
_CPU_RESOURCE = re.compile(r"resources(?:[1-9][0-9]*)?:([VP]CPU)")
_SMT_TRAIT = re.compile(r"trait(?:[1-9][0-9]*)?:HW_CPU_HYPERTHREADING")


class Pinning(NamedTuple):
    policy: str | None
    """shared, dedicated or mixed, whether a policy or resources:PCPU says so."""
    thread_policy: str | None
    """require, isolate or prefer, whether a policy or the hyperthreading trait says so."""
    pinned: int
    """The pinned vCPUs, as a bit mask."""
    emulator_cpu: bool
    """The emulator threads take a dedicated CPU of their own."""
    stated_policy: str | None
    """Only what is stated as a policy is translated for Placement."""
    stated_thread_policy: str | None


def read_pinning(specs: Specs) -> Pinning:
    stated, stated_threads = _stated_policy(specs), _stated_thread_policy(specs)
    emulator = specs.words(EMULATOR_POLICY, ("share", "isolate"))[0]
    policy = _policy_from_resources(specs, stated, emulator == "isolate") or stated
    threads, threads_key = _thread_policy(specs, stated_threads)
    realtime, dedicated = _realtime_cpus(specs, emulator), _dedicated_cpus(specs)
    if POLICY not in specs.unreadable:
        _check_masks(specs, policy)
        if policy not in ("dedicated", "mixed"):
            asked = {threads_key: threads, EMULATOR_POLICY: emulator == "isolate", _REALTIME: realtime is not None}
            for key in (key for key, wanted in asked.items() if wanted):
                _needs_pinning(specs, key)
    pinned = {"dedicated": every_vcpu(specs), "mixed": dedicated or realtime or 0}.get(policy or "", 0)
    return Pinning(policy, threads, pinned, emulator == "isolate", stated, stated_threads)


def every_vcpu(specs: Specs) -> int:
    return (1 << min(max(specs.flavor.vcpus, 0), MAX_VCPUS)) - 1


def _stated_policy(specs: Specs) -> str | None:
    """get_cpu_policy_constraint: the image may not pin more than the flavor does."""
    order = ("shared", "mixed", "dedicated")
    own, imaged = specs.words(POLICY, order)
    if own and imaged and order.index(imaged) > order.index(own):
        specs.clash(POLICY)
    return own or imaged


def _stated_thread_policy(specs: Specs) -> str | None:
    own, imaged = specs.words(THREAD_POLICY, ("require", "isolate", "prefer"))
    if own and imaged and own not in ("prefer", imaged):
        specs.clash(THREAD_POLICY)
    return own or imaged


def _policy_from_resources(specs: Specs, stated: str | None, emulator_cpu: bool) -> str | None:
    amounts = {"VCPU": 0, "PCPU": 0}
    keys: dict[str, str] = {}
    for key, value in specs.extra.items():
        if (match := _CPU_RESOURCE.match(key)) and (amount := whole_number(value)):
            amounts[match[1]] += amount
            keys.setdefault(match[1], key)
    asked = [keys[name] for name, amount in amounts.items() if amount]
    needed = specs.flavor.vcpus + emulator_cpu
    if stated and asked:
        for key in asked:
            message = f"{key} cannot stand beside {POLICY}={stated}"
            specs.conflict(Problem(CPU_POLICY_CONFLICT, message, f"remove {key}: the policy asks for the CPUs", key))
        return None
    if len(asked) == 2:
        cure = f"keep one, or use {POLICY}: mixed with {_DEDICATED_MASK}"
        specs.conflict(Problem(CPU_POLICY_CONFLICT, f"{asked[0]} cannot stand beside {asked[1]}", cure, asked[0]))
    elif amounts["PCPU"] not in (0, needed) and EMULATOR_POLICY not in specs.unreadable:
        extra = " and isolated emulator threads" if emulator_cpu else ""
        message = f"{keys['PCPU']} asks for {amounts['PCPU']}, but {count(specs.flavor.vcpus, 'vCPU')}{extra} take"
        cure = f"ask for {needed}, or use {POLICY}: dedicated instead"
        specs.conflict(Problem(CPU_POLICY_CONFLICT, f"{message} {needed}", cure, keys["PCPU"], "value"))
    return "dedicated" if amounts["PCPU"] else "shared" if amounts["VCPU"] else None


def _thread_policy(specs: Specs, stated: str | None) -> tuple[str | None, str]:
    """The thread policy in force and its key. Nova takes the hyperthreading trait for one."""
    key = next((key for key in specs.extra if _SMT_TRAIT.match(key)), "trait:HW_CPU_HYPERTHREADING")
    trait = specs.extra.get(key, "required" if specs.image.get(key) == "required" else None)
    if stated and trait:
        message = f"{key} cannot stand beside {THREAD_POLICY}={stated}"
        specs.conflict(Problem(CPU_POLICY_CONFLICT, message, f"remove {key}: the policy implies it", key))
    elif trait in ("required", "forbidden"):
        return "require" if trait == "required" else "isolate", key
    return stated, THREAD_POLICY


def _needs_pinning(specs: Specs, key: str) -> None:
    if key not in specs.extra:
        specs.refusals.append(Refusal("the image asks for a thread policy, which needs pinned vCPUs"))
        return
    why = "counts as a thread policy, which needs" if key.startswith("trait") else "needs"
    message = f"{key}={specs.extra[key]} {why} pinned vCPUs, and this flavor's are shared"
    specs.conflict(Problem(NEEDS_PINNING, message, f"set {POLICY}: dedicated, or remove {key}", key))


def _mask(specs: Specs, key: str, text: str) -> int | None:
    """The vCPUs of a mask, or None where a fault has been noted. One that opens by excluding starts from all."""
    last = specs.flavor.vcpus - 1
    cpus = cpu_set(f"0-{min(last, MAX_VCPUS - 1)},{text}" if text.strip().startswith("^") else text)
    if cpus is None:
        specs.malformed(key, text)
    elif not cpus or cpus & ~every_vcpu(specs):
        fault = f"names vCPU {cpus.bit_length() - 1}, but the last is {last}" if cpus else "leaves no vCPU in the mask"
        specs.conflict(Problem(CPU_MASK, f"{key}={text} {fault}", None, key, "value"))
        return None
    return cpus


def _realtime_cpus(specs: Specs, emulator: str | None) -> int | None:
    """get_realtime_cpu_constraint. None where real time is off."""
    if not is_true(specs.extra.get(_REALTIME)):
        return None
    own, imaged = specs.both(_REALTIME_MASK)
    text = imaged or own
    cpus = _mask(specs, _REALTIME_MASK, text) if text else every_vcpu(specs)
    if cpus == every_vcpu(specs) and not emulator and EMULATOR_POLICY not in specs.unreadable:
        message = "every vCPU is real-time, which leaves none for the emulator threads"
        cure = f'leave one out with {_REALTIME_MASK}: "^0", or set {EMULATOR_POLICY}'
        specs.conflict(Problem(CPU_MASK, message, cure, _REALTIME_MASK if own else _REALTIME))
    return cpus or 0


def _dedicated_cpus(specs: Specs) -> int | None:
    """get_dedicated_cpu_constraint."""
    text = specs.extra.get(_DEDICATED_MASK)
    cpus = _mask(specs, _DEDICATED_MASK, text) if text else None
    if cpus == every_vcpu(specs):
        message = f"{_DEDICATED_MASK}={text} leaves no shared vCPU"
        cure = f"leave a vCPU out, or use {POLICY}: dedicated without a mask"
        specs.conflict(Problem(CPU_MASK, message, cure, _DEDICATED_MASK, "value"))
    return cpus


def _check_masks(specs: Specs, policy: str | None) -> None:
    """A mixed guest takes its pinned vCPUs from exactly one mask, and no other guest has a dedicated mask."""
    dedicated, realtime = bool(specs.extra.get(_DEDICATED_MASK)), is_true(specs.extra.get(_REALTIME))
    if policy != "mixed" and dedicated:
        message = f"{_DEDICATED_MASK} is for {POLICY}=mixed only"
        specs.conflict(Problem(CPU_MASK, message, f"set {POLICY}: mixed, or remove the mask", _DEDICATED_MASK))
    elif policy == "mixed" and dedicated and realtime:
        message = f"{_DEDICATED_MASK} cannot stand beside {_REALTIME}"
        cure = f"remove {_DEDICATED_MASK}: the real-time vCPUs are the pinned ones"
        specs.conflict(Problem(CPU_MASK, message, cure, _DEDICATED_MASK))
    elif policy == "mixed" and not dedicated and not realtime:
        message = f"{POLICY}=mixed does not say which vCPUs are pinned"
        specs.conflict(Problem(CPU_MASK, message, f'add a mask such as {_DEDICATED_MASK}: "^0"', POLICY))
