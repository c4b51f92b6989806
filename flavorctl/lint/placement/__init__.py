"""Check where flavors can land, by asking the model of the scheduler. These checks share one PlacementAnalysis."""
