"""Put a plan's steps in an order that is safe at every point of the apply.

The problem
-----------

An apply makes many requests, it may stop after any of them, and users boot servers meanwhile. So the cloud passes
through states that no catalog describes. A careless order can open a reserved host to every flavor for a few seconds,
and a server that lands there stays there. Or it can leave a flavor with no host, so that its boots fail.

The guarantees
--------------

The "ends" of a plan are the cloud before the apply and the cloud after it. At every point in between:

1. No project can boot a flavor on a host, unless it can do so at one of the ends.
2. A host that joins or leaves an exclusive class is closed to other flavors for as long as it is a member.
3. A flavor that has a host at both ends has a host.

docs/safety.md has the full list, with the exceptions that Nova forces.

The terms
---------

stage       Steps that may run at the same time. A stage starts when the one before it has ended. Within a stage, only
            steps that share a lock (they write the same flavor, aggregate or host) keep their order.
host write  A step that changes an aggregate or a node's traits, and so can affect where some flavor lands.
part        A piece of a host write that can be sent as a request of its own, such as one of its metadata keys.
version     One definition that a flavor has during the apply: its old one, its new one, or one in between.
violation   A broken guarantee. From the mildest to the worst, a version has no host, reaches a wrong host, or reaches
            a reserved host. A version that has no violation in some state of the hosts is "safe" there.
gap         A violation that is left in the finished stages. Apply refuses a plan with a gap unless given --allow-gap.

The method
----------

Flavors do not affect each other, so only the host writes need to be put in order.

1. List the versions that each flavor can pass through.
2. Choose the host writes one at a time. After each, keep every version that each flavor could have got to through
   safe versions alone. A write may come next if it leaves every flavor at least one. Writes that add something are
   tried before those that remove something, which solves nearly every plan.
3. If that gets stuck, search other orders, and allow the flavors more versions. If there is still no safe order,
   take the one with the mildest violations.
4. Cut the order into stages. A stage grows for as long as it is safe however its requests interleave.
5. Put each flavor's own steps between those stages, as late as is safe.

A write is checked only on the nodes that it changes, and the search's tries are limited in proportion to the plan. So
the search can miss a safe order of a large plan that moves both hosts and flavors. It can also miss one in which a
flavor takes another's id, because such a flavor is rebuilt last. The plan then has a gap.

Some plans have no safe order. For example, a host may move between two classes that are reserved for projects and are
pinned by aggregate. In both aggregates it offers both classes' public flavors to both classes' projects, and in neither
it is open to all.

An example
----------

The exclusive class `gpu` has the host h2, and the flavor `big` targets it. The catalog goes from `pinning: aggregate`
to `pinning: traits`, so h2 gets a trait and the aggregate is isolated with that trait. The flavor has three versions.
The old one matches the aggregate's metadata, the middle one does that and also requires the trait, and the new one
only requires the trait. There are two host writes, and the search tries them like this:

    Host writes made so far            Versions that `big` could safely be in
    none                               old
    isolate gpu                        none: isolation rejects the old version, and no host has the trait yet
    give h2 the trait                  old, middle, new
    give h2 the trait, isolate gpu     middle, new

So the isolation has to wait for the trait, and the flavor has to change in between. Placement must also know the trait
before anything uses it. These are the stages:

    1. trait CUSTOM_NODE_CLASS_GPU: create trait
    2. provider h2.test: set traits CUSTOM_NODE_CLASS_GPU
    3. flavor big: set specs trait:CUSTOM_NODE_CLASS_GPU
       flavor big: unset spec aggregate_instance_extra_specs:node_class
    4. aggregate gpu: set metadata trait:CUSTOM_NODE_CLASS_GPU

tests/plan/ordering/test_example.py checks this table and these stages against the code.

The files
---------

Start with stages.py. Each file uses only files that are listed below it.

    stages.py             the entry points; merges the timetable with all other steps
    stage_check.py        finds the gaps of finished stages, which may come from a saved plan
    timetable.py          points 4 and 5 of the method
    search.py             points 2 and 3 of the method
    safety.py             finds the violations in one state of the hosts, or at any point of a stage
    node_acceptance.py    tells which versions and projects a node accepts in a given state
    host_writes.py        cuts host writes into parts, and gives a node's state once some parts are done
    version_sets.py       holds a set of versions of all flavors in one int, so that all are judged at once
    flavor_versions.py    point 1 of the method
    scheduler_inputs.py   tells which traits, metadata keys and aggregates affect where any flavor lands
    prerequisites.py      finds the steps that must come before others, whatever the scheduler does
"""

from flavorctl.plan.ordering.flavor_versions import is_interim_spec
from flavorctl.plan.ordering.host_writes import is_interim_metadata
from flavorctl.plan.ordering.stage_check import Gap, gap_guards
from flavorctl.plan.ordering.stages import gaps_in, order_steps

__all__ = ["Gap", "gap_guards", "gaps_in", "is_interim_metadata", "is_interim_spec", "order_steps"]
