"""Import, then plan: nothing changes. FLAVORCTL_CASES sets the number of clouds with families."""

import json
import os
import random
from dataclasses import replace

import pytest

from flavorctl.importers.adopt import adopt
from flavorctl.importers.source import ImportSource
from tests.builders.clouds_to_adopt import applied, disturbed, imported, random_classes, random_families, random_quotas

CASES = int(os.environ.get("FLAVORCTL_CASES", "6"))
FILTERS = ["ComputeFilter", "AggregateInstanceExtraSpecsFilter", "AggregateMultiTenancyIsolation"]


def random_cloud(rng, folder):
    isolating = rng.random() < 0.5
    scheduler = {"enabled_filters": FILTERS, "enable_isolated_aggregate_filtering": isolating}
    conf = f"[scheduler]\nenable_isolated_aggregate_filtering={isolating}\n"
    conf += f"[filter_scheduler]\nenabled_filters={','.join(FILTERS)}\n"
    sections = {"cloud": {"scheduler": scheduler}, **random_classes(rng)}
    return *applied(folder, *(f"{name}: {json.dumps(value)}" for name, value in sections.items())), conf


@pytest.mark.parametrize("seed", range(40))
def test_a_cloud_made_from_node_classes_gives_them_back(tmp_path, seed):
    original, cloud, conf = random_cloud(random.Random(seed), tmp_path)
    catalog, report = imported(tmp_path, cloud, conf)

    def shapes(each):
        return {c.aggregate: (c.key, c.value, c.by_trait and c.trait) for c in each.node_classes.values()}

    assert shapes(catalog) == shapes(original)
    for name, declared in original.flavors.items():
        if len(declared.node_classes) == 1:
            wanted = original.node_classes[declared.node_classes[0]].aggregate
            assert [catalog.node_classes[own].aggregate for own in catalog.flavors[name].node_classes] == [wanted]
    assert report["pending"] == report["left_behind"] == []


@pytest.mark.parametrize("seed", range(60))
def test_any_cloud_is_adopted_whole_with_an_empty_plan(tmp_path, seed):
    rng = random.Random(seed)
    _, tidy, conf = random_cloud(rng, tmp_path)
    cloud = disturbed(rng, tidy)
    catalog, _ = imported(tmp_path, cloud, rng.choice([conf, None]))
    assert catalog.flavors.keys() == cloud.flavors.keys()
    assert catalog.aggregates.keys() == cloud.aggregates.keys()


@pytest.mark.parametrize("seed", range(CASES))
def test_families_and_quotas_are_adopted_with_an_empty_plan(tmp_path, seed):
    rng = random.Random(seed)
    cloud = disturbed(rng, random_cloud(rng, tmp_path)[1])
    flavors = cloud.flavors | random_families(rng)
    cloud = replace(cloud, flavors=flavors, quotas=random_quotas(rng, cloud.projects))
    catalog, _ = imported(tmp_path, cloud)
    assert {name: declared.flavor.id for name, declared in catalog.flavors.items()} == {
        name: each.id for name, each in flavors.items()
    }
    if cloud.quotas.defaults:
        assert len(catalog.quotas) == sum(own != cloud.quotas.defaults for own in cloud.quotas.nova.values())
    shuffled = replace(cloud, flavors=dict(rng.sample(sorted(flavors.items()), len(flavors))))
    again = adopt(ImportSource(shuffled)).files
    assert again == {name: (tmp_path / "out" / name).read_text() for name in again}
