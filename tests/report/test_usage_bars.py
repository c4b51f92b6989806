import pytest

from flavorctl.nova.request import BootRequest
from flavorctl.nova.settings.scheduler import SchedulerConfig
from flavorctl.report.page import Page
from flavorctl.report.usage_bars import write_usage_bars
from flavorctl.simulate.evacuation import evacuate
from flavorctl.simulate.requests import Request
from flavorctl.simulate.simulator import Simulator
from tests.builders.nodes import cloud, flavor


def simulator(hosts):
    return Simulator(cloud(hosts), SchedulerConfig(True))


def boot(sim, host, disk):
    sim.claim(Request(BootRequest(flavor(vcpus=16, ram=512, disk=disk))), f"{host}.node")


def drawn(*states, **options):
    page = Page()
    write_usage_bars(page, *states, **options)
    return page.text().splitlines()


def test_only_the_hosts_that_change_are_drawn_before_and_after():
    sim = simulator("a b c")
    for host, disk in (("a", 60), ("b", 40), ("c", 99)):
        boot(sim, host, disk)
    before = dict(sim.hosts)
    list(evacuate(sim, ["a"]))
    assert drawn(before, sim.hosts)[:3] == [
        "  host      VCPU                  MEMORY_MB           DISK_GB                servers",
        "  a (lost)  --........ 25 -> 0%   -......... 1 -> 0%  ------.... 60 -> 0%    1 -> 0",
        "  b         ##+++..... 25 -> 50%  #......... 1 -> 2%  ####++++++ 40 -> 100%  1 -> 2",
    ]


def test_a_host_that_is_nearly_full_does_not_look_full():
    sim = simulator("a")
    boot(sim, "a", 99)
    assert "#########. 99%" in drawn(sim.hosts)[1]


def test_a_long_list_keeps_the_fullest_hosts():
    sim = simulator(" ".join(f"h{number:02}" for number in range(30)))
    before = dict(sim.hosts)
    for number in range(30):
        boot(sim, f"h{number:02}", 50 + number)
    lines = drawn(before, sim.hosts)
    assert lines[1].startswith("  h10") and lines[21] == "  and 10 more hosts: --all shows them"
    assert len(drawn(before, sim.hosts, show_all=True)) == 32


@pytest.mark.parametrize(
    ("width", "disk"), [(90, "  ####++++++ 40 -> 100%"), (80, "  ##+++ 40 -> 100%"), (60, "   40 -> 100%")]
)
def test_the_bars_shrink_to_fit_the_page(width, disk):
    sim = simulator("a b")
    boot(sim, "a", 60)
    boot(sim, "b", 40)
    before, page = dict(sim.hosts), Page(width)
    list(evacuate(sim, ["a"]))
    write_usage_bars(page, before, sim.hosts)
    lines = page.text().splitlines()
    assert disk in lines[2] and max(map(len, lines)) <= width
