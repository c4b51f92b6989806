"""Random untidy clouds become node classes, and nothing lands elsewhere. FLAVORCTL_CASES sets their number."""

import os
import random
import re
from dataclasses import replace

import pytest

from flavorctl.catalog.load import load_catalog
from flavorctl.lint.run import lint
from flavorctl.migrate import MigrationRequest, migrate
from flavorctl.nova.scheduler.engine import Scheduler
from flavorctl.plan.build import build_plan
from tests.builders.clouds_to_adopt import imported
from tests.builders.plans import after_apply, bare_cloud, with_server
from tests.driver import LAB_CLOUD, catalog_of

CASES = int(os.environ.get("FLAVORCTL_CASES", "5"))
AGG = "aggregate_instance_extra_specs:"
HOSTS = [f"h{n}" for n in range(10)]
NOVA_CONF = "[filter_scheduler]\nenabled_filters=ComputeFilter,AggregateInstanceExtraSpecsFilter\n"
METADATA = [
    "ssd: true",
    "ssd: true, disk: ssd",
    "SSD: 'True', disk: ssd",
    "ssd: true, ram_weight_multiplier: 2",
    "disk: nvme",
    "disk: 'nvme,ssd', gen: 4",
    "ssd: false, gen: 3",
    "node_class: big",
    "gen: 4, rack: a",
]
PINS = {
    "ssd": ["true", "s== true", "false"],
    "SSD": ["True"],
    "disk": ["ssd", "nvme", "<or> ssd <or> nvme", "s!= nvme"],
    "gen": ["4", ">= 3"],
    "node_class": ["big"],
}


def random_catalog(rng):
    def specs(chance=1.0):
        keys = rng.sample(sorted(PINS), rng.choice([1, 1, 1, 2])) if rng.random() < chance else []
        pairs = [f"'{rng.choice(['', AGG])}{key}': '{rng.choice(PINS[key])}'" for key in keys]
        pairs += ["'hw_rng:allowed': true"] * (rng.random() < 0.3)
        return f"extra_specs: {{{', '.join(pairs)}}}"

    yield LAB_CLOUD + f"  pinning: {rng.choice(['traits', 'traits', 'aggregate', 'both'])}"
    if rng.random() < 0.4:
        yield f"node_classes:\n  gpu: {{hosts: [h8, h9], exclusive: {rng.choice(['true', 'false'])}}}"
    yield "aggregates:"
    for n, name in enumerate(["ssd", "nvme", "Fast hosts", "a3", "a4"]):
        hosts = {f"h{2 * n}", f"h{2 * n + 1}", *rng.sample(HOSTS, rng.random() < 0.15)}
        yield f"  # about {name}\n  {name}:\n    hosts: [{', '.join(sorted(hosts))}]  # of {name}"
        if len(hosts) == 2 and rng.random() < 0.3:
            yield f"    availability_zone: az{n}"
        yield f"    metadata: {{{rng.choice(METADATA)}}}"
    if rng.random() < 0.5:
        yield f"  both: {{hosts: ['h[0-3]'], metadata: {{{rng.choice(METADATA)}}}}}"
    yield f"profiles:\n  p: {{{specs()}}}\nfamilies:\n  m:\n    ram: 512\n    {specs(0.7)}  # of m"
    yield f"    sizes:\n      s: {{vcpus: 1}}\n      l: {{vcpus: 2, {specs(0.3)}}}"
    yield f"    variants:\n      '': {{}}\n      .x: {{{rng.choice(['profiles: [p]', specs(0.5)])}}}\nflavors:"
    for n in range(5):
        yield f"  f{n}: {{vcpus: 1, ram: 512, {rng.choice(['profiles: [p]', specs(), specs(0.8)])}}}"


def errors(catalog, cloud):
    return {(found.rule, found.subject) for found in lint(catalog, cloud) if found.severity == "error"}


def comments(catalog):
    return sorted(comment for path in catalog.files for comment in re.findall("#.*", path.read_text()))


@pytest.mark.parametrize("seed", range(CASES))
def test_flavors_and_their_servers_keep_their_hosts(tmp_path, seed):
    rng = random.Random(seed)
    catalog = catalog_of(tmp_path, "\n".join(random_catalog(rng)))
    cloud = replace(after_apply(catalog, bare_cloud(HOSTS)), auth_url="https://keystone.example.org")
    if seed % 5 == 4:
        catalog, _ = imported(tmp_path, cloud, NOVA_CONF)

    def hosts(flavors):
        scheduler = Scheduler(cloud, catalog.scheduler)
        return [scheduler.reach(flavor).hosts for flavor in flavors]

    names, first_errors, first_comments = sorted(cloud.flavors), errors(catalog, cloud), comments(catalog)
    before = dict(zip(names, hosts(map(cloud.flavors.get, names)), strict=True))
    for stage in ("expand", "contract"):
        for name in rng.sample(names, 2):
            cloud = with_server(cloud, name, min(before[name])) if before[name] else cloud
        request, shown = MigrationRequest("classes", stage), rng.choice([cloud, cloud, None])
        migration = migrate(catalog, request, shown)
        assert migration.refusal is None
        migration.draft.save()
        catalog = load_catalog(catalog.root)
        assert not migrate(catalog, request, shown).changes
        assert errors(catalog, cloud) <= first_errors
        assert build_plan(catalog, cloud)[0].guards == ()
        cloud = after_apply(catalog, cloud, prune=rng.random() < 0.7)
        assert hosts(map(cloud.flavors.get, names)) == list(before.values())
        assert hosts(s.flavor for s in cloud.servers) == [before[s.flavor.name] for s in cloud.servers]
    assert comments(catalog) == first_comments
    listed = {(note.name, note.message.partition(": ")[0]) for note in migration.left}
    for name, declared in catalog.flavors.items():
        written = (key for key, origin in declared.keys.items() if not origin.generated)
        assert {(name, key) for key in written if key.startswith(AGG)} <= listed
