"""Compare two catalogs without a cloud: make up the cloud that the old one describes, and plan the new one on it.

What neither catalog tells is taken to be the same on both sides, so that it never shows as a change.

build.py     makes the plan
values.py    holds it
members.py   presumes the members of the aggregates that list no hosts
clouds.py    makes up the cloud, with the hosts that either catalog names
notes.py     says what was presumed, and what only the cloud can tell
"""
