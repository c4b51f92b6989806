"""Ask the scheduler model about many requests at once: where flavors can land, and how many more servers fit.

`matrix` treats the hosts as empty. `capacity` counts what fits beside their present usage, and is built from
smaller parts. `node_room` says what is left on one node, and `node_capacity` counts the servers that fit into that,
with `placement_capacity` for child resource providers. `flavor_capacity` adds the counts up over many nodes.
"""
