"""The query that the scheduler sends to Placement, and the nodes that Placement answers with."""
