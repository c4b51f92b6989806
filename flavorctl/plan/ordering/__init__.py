"""Find an order of a plan's writes in which no flavor loses all its hosts or reaches a host that it should not.

Two kinds of write decide where a flavor lands: those to the flavor itself, and those to aggregates and traits, which
are called host writes here. On its way from its old definition to its new one, a flavor passes through a few
*versions*. A version is *safe* at some point of the apply if it has a host there, and reaches only what the flavor
reaches before the apply or after it.

Flavors do not affect each other, so only the host writes need an order. Along that order we keep every version that
each flavor could have got to safely, and a write may be made if it leaves every flavor at least one. When each flavor
changes is decided afterwards.

For example, the exclusive class `gpu` goes from `pinning: aggregate` to `pinning: traits`. Its flavor has three
versions: it matches the aggregate, it does that and requires the trait, or it only requires the trait.

    Host write                  Versions that the flavor could be in
    (none yet)                  aggregate
    isolate the aggregate?      none, as isolation turns the first away and no host has the trait. The write waits.
    give the hosts the trait    aggregate, both, trait
    isolate the aggregate       both, trait

So there are three stages: the hosts' traits, the flavor, and the isolation.

    relevance.py    which traits and metadata keys bear on any flavor
    routes.py       the versions of one flavor, and which of them are one request apart
    versions.py     sets of the versions of all flavors, as the bits of an int
    host_writes.py  the host writes, and the state of a node once some of them are made
    admission.py    which versions and projects a node takes in such a state
    judge.py        which versions are unsafe at some point, or at any moment of a stage
    search.py       the order of the host writes: add, change over, remove, and a search where that gets stuck
    schedule.py     that order cut into stages, with the flavors' steps between them
    gaps.py         what is unsafe in given stages, as sentences
"""
