import random

import pytest

from flavorctl.hostlist import compress_hosts, expand_hosts
from flavorctl.units import format_size, parse_size


@pytest.mark.parametrize(
    ("text", "unit", "amount"),
    [("512", "MiB", 512), ("1.5GiB", "MiB", 1536), ("1 TiB", "GiB", 1024), ("2Mi", "KiB", 2048), ("0", "GiB", 0)],
)
def test_sizes(text, unit, amount):
    assert parse_size(text, unit) == amount


def test_ranges_keep_their_width_and_multiply():
    assert expand_hosts("gen-[08-10,12]") == ["gen-08", "gen-09", "gen-10", "gen-12"]
    assert expand_hosts("r[1-2]n[9-10].dc") == ["r1n9.dc", "r1n10.dc", "r2n9.dc", "r2n10.dc"]


@pytest.mark.parametrize("seed", range(20))
def test_what_is_written_reads_back(seed):
    rng = random.Random(seed)
    amount = rng.randrange(1000) * 1024 ** rng.randrange(3)
    assert parse_size(format_size(amount, "MiB"), "MiB") == amount
    shapes = ("n{}", "n{:03}", "r1-n{:02}a.dc2.example", "{}", "plain")
    hosts = {rng.choice(shapes).format(rng.randrange(15)) for _ in range(40)}
    assert sorted(host for pattern in compress_hosts(hosts) for host in expand_hosts(pattern)) == sorted(hosts)
