import pytest

from flavorctl.errors import RefusedError
from flavorctl.importers.adopt.unfinished import with_replaces_finished
from flavorctl.model import Aggregate, Cloud, Flavor
from flavorctl.plan.unfinished import Replacement, Unfinished

REPLACE = Replacement(Flavor("f", 1, 512, 1, id="kept"), Flavor("f", 2, 512, 1, id="kept"))
UNFINISHED = Unfinished([REPLACE], [Aggregate("rack")])
RACK = {"rack": Aggregate("rack", availability_zone="az1")}


def test_replaces_that_have_deleted_nothing_yet_change_no_import():
    cloud = Cloud(flavors={"f": REPLACE.old}, aggregates=RACK)
    source = with_replaces_finished(cloud, UNFINISHED)
    assert source.cloud == cloud and not source.pending


@pytest.mark.parametrize(
    ("cloud", "lost"),
    [
        (Cloud(), "aggregate rack"),
        (Cloud(aggregates={"rack": Aggregate("rack")}), "aggregate rack"),
        (Cloud(flavors={"other": Flavor("other", 1, 1, 1, id="kept")}, aggregates=RACK), "flavor f"),
    ],
)
def test_what_the_record_cannot_restore_stops_the_import(cloud, lost):
    with pytest.raises(RefusedError, match=f"a replace of {lost} has not ended"):
        with_replaces_finished(cloud, UNFINISHED)
