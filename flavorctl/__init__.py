"""OpenStack flavors and host aggregates as code, checked against what Nova's scheduler will do.

One catalog goes through one plan in these steps. cli/planning.py drives them, and plan/build.py holds 4 to 6.

1. catalog/load.py reads the files, checks them against the schema, expands families and applies overrides. The
   `Catalog` knows each value's line.
2. lint/run.py checks the files alone. An error ends the command before it reads the cloud.
3. cloud/read.py reads the existing `Cloud`, or cloud/snapshot.py loads it.
4. catalog/desired.py lays the catalog over it. Node classes become traits, aggregates and specs in a second `Cloud`.
5. plan/diff.py compares the two clouds and cuts the changes into steps, which plan/ordering/ sorts into stages.
6. plan/judging.py asks nova/scheduler/ where each flavor lands in both clouds, and collects the guards.
7. lint/run.py checks the hosts, and report/plan.py shows the `Plan` with all findings.
8. For apply, apply/run.py sends the stages under the cloud's lock, and then reads back what it wrote.

nova/scheduler/ tells whether a request can ever land on a host. A question about a running cloud starts at
cli/running_cloud.py instead, and simulate/ adds what changes: each host's usage, server groups and quotas.

Import from a folder if its __init__.py has `__all__`, and from the file otherwise. The other folders export nothing,
because loading all of their files would slow the start of every command. For the same reason, NumPy and the solver are
imported only by the code that needs them.
"""

__version__ = "0.2.0"
