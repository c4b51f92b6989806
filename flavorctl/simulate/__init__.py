"""Ask the scheduler model about many requests at once: where flavors can land, and how many more servers fit.

`matrix` treats the hosts as empty. `capacity` takes their usage into account, and is built from smaller parts:
`node_room` says what is left on one node, `node_capacity` counts the servers that fit into that, and
`placement_capacity` does the counting where a node has child resource providers.
"""
