"""Work out which of a guest's vCPUs are pinned: the first half of numa_get_constraints in Nova's virt/hardware.py."""

import re
from typing import NamedTuple

from flavorctl.nova.guest.refusals import RefusalCode
from flavorctl.nova.guest.specs import SpecReader, image_name
from flavorctl.nova.guest.values import MAX_VCPUS, cpu_set, is_true, whole_number
from flavorctl.phrases import count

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
    """The value of hw:cpu_policy itself. Nova translates only a stated policy into a request to Placement."""
    stated_thread_policy: str | None


def read_pinning(specs: SpecReader) -> Pinning:
    stated, stated_threads = _stated_policy(specs), _stated_thread_policy(specs)
    emulator = specs.choices(EMULATOR_POLICY, ("share", "isolate"))[0]
    policy = _policy_from_resources(specs, stated, emulator == "isolate") or stated
    threads, threads_key = _thread_policy(specs, stated_threads)
    realtime, dedicated = _realtime_cpus(specs, emulator), _dedicated_cpus(specs)
    if POLICY not in specs.malformed_keys:
        _check_masks(specs, policy)
        if policy not in ("dedicated", "mixed"):
            requested = {threads_key: threads, EMULATOR_POLICY: emulator == "isolate", _REALTIME: realtime is not None}
            for key in (key for key, wanted in requested.items() if wanted):
                _refuse_without_pinning(specs, key)
    pinned = {"dedicated": every_vcpu(specs), "mixed": dedicated or realtime or 0}.get(policy or "", 0)
    return Pinning(policy, threads, pinned, emulator == "isolate", stated, stated_threads)


def every_vcpu(specs: SpecReader) -> int:
    return (1 << min(max(specs.flavor.vcpus, 0), MAX_VCPUS)) - 1


def _stated_policy(specs: SpecReader) -> str | None:
    """Mirror get_cpu_policy_constraint: the image may not pin more vCPUs than the flavor does."""
    order = ("shared", "mixed", "dedicated")
    flavor_value, image_value = specs.choices(POLICY, order)
    if flavor_value and image_value and order.index(image_value) > order.index(flavor_value):
        specs.refuse_contradiction(POLICY)
    return flavor_value or image_value


def _stated_thread_policy(specs: SpecReader) -> str | None:
    flavor_value, image_value = specs.choices(THREAD_POLICY, ("require", "isolate", "prefer"))
    if flavor_value and image_value and flavor_value not in ("prefer", image_value):
        specs.refuse_contradiction(THREAD_POLICY)
    return flavor_value or image_value


def _policy_from_resources(specs: SpecReader, stated: str | None, emulator_cpu: bool) -> str | None:
    amounts = {"VCPU": 0, "PCPU": 0}
    keys: dict[str, str] = {}
    for key, value in specs.extra.items():
        if (match := _CPU_RESOURCE.match(key)) and (amount := whole_number(value)):
            amounts[match[1]] += amount
            keys.setdefault(match[1], key)
    requested = [keys[name] for name, amount in amounts.items() if amount]
    needed = specs.flavor.vcpus + emulator_cpu
    if stated and requested:
        for key in requested:
            specs.refuse(RefusalCode.CPU_RESOURCE_WITH_POLICY, key, related=[POLICY], policy=stated)
        return None
    if len(requested) == 2:
        specs.refuse(RefusalCode.SHARED_AND_DEDICATED_RESOURCES, requested[0], other=requested[1])
    elif amounts["PCPU"] not in (0, needed) and EMULATOR_POLICY not in specs.malformed_keys:
        consumers = count(specs.flavor.vcpus, "vCPU") + (" and isolated emulator threads" if emulator_cpu else "")
        specs.refuse(
            RefusalCode.WRONG_PCPU_AMOUNT, keys["PCPU"], amount=amounts["PCPU"], consumers=consumers, needed=needed
        )
    return "dedicated" if amounts["PCPU"] else "shared" if amounts["VCPU"] else None


def _thread_policy(specs: SpecReader, stated: str | None) -> tuple[str | None, str]:
    """Return the thread policy that applies, and its key. Nova reads the hyperthreading trait as a policy."""
    key = next((key for key in specs.extra if _SMT_TRAIT.match(key)), "trait:HW_CPU_HYPERTHREADING")
    trait = specs.extra.get(key, "required" if specs.image.get(key) == "required" else None)
    if stated and trait:
        specs.refuse(RefusalCode.THREAD_TRAIT_WITH_POLICY, key, related=[THREAD_POLICY], policy=stated)
    elif trait in ("required", "forbidden"):
        return "require" if trait == "required" else "isolate", key
    return stated, THREAD_POLICY


def _refuse_without_pinning(specs: SpecReader, key: str) -> None:
    if key not in specs.extra:
        name, pinned = image_name(key), {POLICY: "dedicated"}
        specs.refuse(
            RefusalCode.IMAGE_NEEDS_PINNED_CPUS, key, flavor_changes=pinned, name=name, value=specs.image[name]
        )
    elif _SMT_TRAIT.match(key):
        specs.refuse(RefusalCode.THREAD_TRAIT_NEEDS_PINNED_CPUS, key, value=specs.extra[key])
    else:
        specs.refuse(RefusalCode.NEEDS_PINNED_CPUS, key, value=specs.extra[key])


def _read_mask(specs: SpecReader, key: str, text: str) -> int | None:
    """Return the vCPUs of a mask, or None if it is refused. A mask that opens with ^ starts from all vCPUs."""
    last = specs.flavor.vcpus - 1
    cpus = cpu_set(f"0-{min(last, MAX_VCPUS - 1)},{text}" if text.strip().startswith("^") else text)
    if cpus is None:
        specs.refuse_malformed(key, text)
    elif not cpus:
        specs.refuse(RefusalCode.EMPTY_MASK, key, value=text)
    elif cpus & ~every_vcpu(specs):
        specs.refuse(RefusalCode.MASK_OUT_OF_RANGE, key, value=text, highest=cpus.bit_length() - 1, last=last)
    else:
        return cpus
    return None


def _realtime_cpus(specs: SpecReader, emulator: str | None) -> int | None:
    """Mirror get_realtime_cpu_constraint. Return None if real time is off."""
    if not is_true(specs.extra.get(_REALTIME)):
        return None
    flavor_value, image_value = specs.values(_REALTIME_MASK)
    text = image_value or flavor_value
    cpus = _read_mask(specs, _REALTIME_MASK, text) if text else every_vcpu(specs)
    if cpus == every_vcpu(specs) and not emulator and EMULATOR_POLICY not in specs.malformed_keys:
        key = _REALTIME_MASK if flavor_value else _REALTIME
        changes = {image_name(_REALTIME_MASK): "^0"} if image_value else {}
        specs.refuse(RefusalCode.ALL_CPUS_REALTIME, key, related=[_REALTIME_MASK], image_changes=changes)
    return cpus or 0


def _dedicated_cpus(specs: SpecReader) -> int | None:
    """Mirror get_dedicated_cpu_constraint."""
    text = specs.extra.get(_DEDICATED_MASK)
    cpus = _read_mask(specs, _DEDICATED_MASK, text) if text else None
    if cpus == every_vcpu(specs):
        specs.refuse(RefusalCode.ALL_CPUS_DEDICATED, _DEDICATED_MASK, value=text)
    return cpus


def _check_masks(specs: SpecReader, policy: str | None) -> None:
    """A mixed guest takes its pinned vCPUs from exactly one mask, and no other guest has a dedicated mask."""
    dedicated, realtime = bool(specs.extra.get(_DEDICATED_MASK)), is_true(specs.extra.get(_REALTIME))
    if policy != "mixed" and dedicated:
        specs.refuse(RefusalCode.DEDICATED_MASK_WITHOUT_MIXED, _DEDICATED_MASK)
    elif policy == "mixed" and dedicated and realtime:
        specs.refuse(RefusalCode.DEDICATED_MASK_WITH_REALTIME, _DEDICATED_MASK)
    elif policy == "mixed" and not dedicated and not realtime:
        specs.refuse(RefusalCode.MIXED_WITHOUT_MASK, POLICY)
