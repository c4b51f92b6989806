"""Read and write lists of hosts as ranges, such as cn[001-064]."""

import itertools
import math
import re
from collections.abc import Iterable
from functools import lru_cache

from flavorctl.errors import InputError
from flavorctl.phrases import listing

MAX_HOSTS = 100_000


class TooManyHostsError(InputError):
    pass


def expand_hosts(pattern: str, limit: int = MAX_HOSTS, *, globs: bool = False) -> list[str]:
    """`gen-[01-03,07]` expands to four names. A range keeps the width of its first number.

    With `globs`, the names may hold * and ?.
    """
    pieces = re.split(r"\[([^\[\]]*)\]", pattern)
    if any(bracket in text for text in pieces[::2] for bracket in "[]"):
        raise InputError(f"the brackets of {pattern} do not match", "write a range as gen-[01-03]")
    # Nova's `host` option is a host name or an address, so these characters can only be meant as a list or a pattern.
    if stray := re.search(r"[\s,;{}]|\.\." + ("" if globs else "|[*?]"), "0".join(pieces[::2])):
        fix = "give each host an entry of its own, as in [h1, h2], or write a range as gen-[01-03]"
        raise InputError(f"{pattern!r} is not one host or range, as a host's name cannot have {stray[0]!r}", fix)
    if sum(map(len, pieces[::2])) + len(pieces[1::2]) > 255:
        raise InputError(f"{pattern[:40]}... is longer than a host's name can be", "use at most 255 characters")
    groups = [[_parse_range(part, pattern) for part in group.split(",")] for group in pieces[1::2]]
    if math.prod(sum(len(numbers) for numbers, _ in group) for group in groups) > limit:
        raise TooManyHostsError(f"with {pattern}, host ranges expand past the limit of {MAX_HOSTS:,} names")
    choices = [[piece] for piece in pieces]
    choices[1::2] = [[f"{n:0{width}}" for numbers, width in group for n in numbers] for group in groups]
    return ["".join(parts) for parts in itertools.product(*choices)]


def _parse_range(part: str, pattern: str) -> tuple[range, int]:
    match = re.fullmatch(r"([0-9]{1,15})(?:[-:]([0-9]{1,15}))?", part.strip())
    if not match:
        raise InputError(f"[{part}] in {pattern} is not a range of numbers", "write a range as gen-[01-03,07]")
    first, last = match[1], match[2] or match[1]
    if int(first) > int(last):
        raise InputError(f"the range in {pattern} runs backwards", f"write [{last}-{first}]")
    return range(int(first), int(last) + 1), len(first)


def compress_hosts(hosts: Iterable[str]) -> list[str]:
    """The shortest list of ranges that expands to these hosts: gen-01, gen-02 and gen-03 give `gen-[01-03]`."""
    numbers_by_shape: dict[tuple[str, int, str], list[int]] = {}
    patterns = []
    for host in sorted(set(hosts)):
        name, dot, domain = host.partition(".")
        if match := re.fullmatch(r"(.*?)([0-9]{1,15})([^0-9]*)", name):
            numbers_by_shape.setdefault((match[1], len(match[2]), match[3] + dot + domain), []).append(int(match[2]))
        else:
            patterns.append(host)
    for (before, width, after), numbers in numbers_by_shape.items():
        runs = [[n for _, n in run] for _, run in itertools.groupby(enumerate(numbers), lambda p: p[1] - p[0])]
        text = ",".join(f"{run[0]:0{width}}" + (f"-{run[-1]:0{width}}" if run[1:] else "") for run in runs)
        patterns.append(f"{before}[{text}]{after}" if numbers[1:] else f"{before}{text}{after}")
    return sorted(patterns)


@lru_cache(maxsize=1024)
def host_list(hosts: frozenset[str], most: int = 3) -> str:
    """Name hosts in a message: "gen-[01-03], gpu-01"."""
    ranges = compress_hosts(hosts)
    short = len(ranges) <= most and all(len(text) < 60 for text in ranges)
    return ", ".join(ranges) if short else listing(hosts, most)
