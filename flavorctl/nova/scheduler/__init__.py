"""A model of Nova's scheduler: which hosts a request can land on, and why the others reject it.

`engine.Scheduler` runs a request through Nova's stages in order: the API's checks and the prefilters (`prefilters`),
the query to Placement (`placement/`), and the enabled filters (`filters/`). Each stage declares what it reads of the
request (`inputs`) and gives its `verdicts` on whole sets of nodes at once (`node_index`).

The model follows Nova where Nova is wrong, and the latest version of a release where its versions differ. Beside the
limits that docs/scheduler-model.md gives operators, it leaves out these:

- The trait OWNER_NOVA, which 2026.2 requires of every host and which nova-compute sets itself.
- That in Yoga a host with a running NUMA guest forgets its cells' sockets, so the `socket` policy acts as `required`.
"""
