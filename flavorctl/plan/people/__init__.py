"""Work out whom a plan concerns: the projects that gain or lose something, and those whose servers it touches.

values.py          holds the answers
classes.py         matches the node classes before the plan with those after it
access.py          finds the projects that gain or lose a node class or a flavor
servers.py         counts each project's servers on the hosts that change class, and on the flavors that go
reserved_hosts.py  finds the reserved hosts that are opened, even on purpose
build.py           is the entry point
"""
