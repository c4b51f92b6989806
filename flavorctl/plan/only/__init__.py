"""`--only`: plan some of a catalog's flavors, node classes and aggregates, and what they need.

The catalog is narrowed, and then planned and linted like any other. So the guards, the order of the steps, the
assertions and the record all concern the cloud as it is after the partial apply.

build.py       the entry point: finds the names, and narrows the catalog until it is safe
needs.py       what a flavor or an aggregate cannot be changed without
narrowing.py   the catalog in which every other object is as the cloud has it
assertions.py  the assertions about what only the rest of the catalog creates
openings.py    the ways onto reserved hosts that only a half applied catalog has
"""
