"""The extra specs and the keys of aggregate metadata that Nova and other projects read, as data.

To add a key, add one `Key` to the module of its subject: hardware, scheduling, drivers, aggregate_metadata or
other_projects.
"""
