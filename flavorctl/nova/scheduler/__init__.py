"""A model of Nova's scheduler: which hosts a request can land on, and why the others reject it.

`engine.Scheduler` runs a request through Nova's stages in order: the API's checks and the prefilters (`prefilters`),
the query to Placement (`placement/`), and the enabled filters (`filters/`). Each stage declares what it reads of the
request (`inputs`) and gives its `verdicts` on whole sets of nodes at once (`node_index`).
"""
