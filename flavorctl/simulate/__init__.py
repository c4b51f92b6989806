"""Answer questions about a cloud as it is used, each built from one step: place this server.

`simulator` has that step, with claim and release. It takes `requests` and gives a `placement`. Inside it, `host_state`
and `hardware` keep one node, `host_table` keeps all nodes as NumPy columns, and `checks`, `weighing`, `quotas` and
`room` judge them. `capacity`, `what_if`, `moves` and `evacuation` are built on it. `lookup` and `server_states` find
and describe what a question names. Only `matrix` and `project_flavors` take the hosts for empty, and ask the
scheduler model directly. `flavor_use` only counts the servers of each flavor.
"""
