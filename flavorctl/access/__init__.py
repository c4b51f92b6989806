"""Which projects can land on which hosts, and with which flavors. Nothing here knows about plans or findings.

assumptions.py        the cloud and the settings under which to ask the scheduler model
reserved_hosts.py     the records in a cloud that keep hosts for some flavors or projects
reserved_classes.py   the flavors that take a project onto a reserved node class
comparison.py         how a flavor's hosts, and the projects that reach them, differ between two clouds
"""
