import pytest

from flavorctl.catalog.expected_cloud import check_same_cloud
from flavorctl.errors import RefusedError

URL = "https://keystone.example.org/v3"


@pytest.mark.parametrize(
    ("url", "region", "option"),
    [(URL, "RegionTwo", "--os-region-name"), ("https://staging.example.org/v3", "RegionOne", "--os-cloud")],
)
def test_the_refusal_of_another_cloud_names_the_option_that_chooses_the_right_one(url, region, option):
    with pytest.raises(RefusedError) as refusal:
        check_same_cloud("the catalog", URL, "RegionOne", url, region)
    assert f"with {option}" in refusal.value.fix
