from flavorctl.plan.steps import JoinPlacementAggregate, LeavePlacementAggregate


def test_a_repair_of_placement_is_described_in_plain_words():
    assert str(JoinPlacementAggregate("gpu", "gpu-01")) == "aggregate gpu: add host gpu-01 in Placement"
    assert str(LeavePlacementAggregate("gpu", "gpu-01")) == "aggregate gpu: remove host gpu-01 in Placement"
