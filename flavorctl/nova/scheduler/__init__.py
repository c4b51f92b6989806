"""A model of Nova's scheduler: which hosts a request can land on, and why the others reject it.

`engine.Scheduler` runs a request through Nova's stages in order: the API's checks and the prefilters (`prefilters`),
the query to Placement (`placement/`), and the enabled filters (`filters/`). Each stage declares what it reads of the
request (`inputs`) and gives its `verdicts` on whole sets of nodes at once (`node_index`).

The model follows Nova where Nova is wrong, and the latest version of a release where its versions differ. Beside the
limits that docs/scheduler-model.md gives operators, it leaves out these:

- Child providers that were put in a Placement aggregate by hand. Only the root's aggregates count.
- A `packing_host_numa_cells_allocation_strategy` other than the release's default.
- The trait OWNER_NOVA, which 2026.2 requires of every host and which nova-compute sets itself.
- That in Yoga a host with a running NUMA guest forgets its cells' sockets, so the `socket` policy acts as `required`.
- PCI aliases that match the same devices. Each device belongs to one alias.

`pci_in_placement`, `default_schedule_zone` and `isolated_images` follow Nova's source, and no test compares them with a
running Nova.
"""
