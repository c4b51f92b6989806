"""Move a catalog from aggregate keys to node classes or traits, or to Nova's new key names, in two safe stages.

The expand stage adds the new form beside the old, and the contract stage removes the old. `to_classes`, `node_classes`,
`aggregate_specs` and `renamed_keys` make the edits. `run.migrate` refuses them unless `proof` finds that every flavor
keeps its hosts.
"""

from flavorctl.migrate.refusals import shift_lines
from flavorctl.migrate.run import Migration, migrate
from flavorctl.migrate.stage import MigrationRequest, Note, Stage, Target

__all__ = ["Migration", "MigrationRequest", "Note", "Stage", "Target", "migrate", "shift_lines"]
