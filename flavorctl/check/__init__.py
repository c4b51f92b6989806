"""Find all that is wrong with a cloud as it is. Lint, by contrast, judges the cloud as it would be after apply.

run.py                   runs the checks and lint's, and keeps one finding for each cause
current_cloud.py         where the cloud's flavors can land now, which the checks share
assertions.py            the catalog's assertions, on the cloud as it is
drift.py                 the place in the catalog that each of a plan's changes comes from
flavors.py               flavors that reach reserved hosts, and flavors that drift has left without a host
hosts.py                 hosts in no node class, or in no zone
members.py               hosts of a node class that take no server
leftover_aggregates.py   aggregates outside the catalog that close their hosts
ending_grants.py         grants whose last day is near
interruptions.py         an apply that has not ended, and a cell that is down
"""
