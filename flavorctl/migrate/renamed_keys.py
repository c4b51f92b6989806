"""Move extra specs that Nova has renamed, such as hide_hypervisor_id, to their new names."""

from flavorctl.catalog.declared import Catalog
from flavorctl.migrate import spec_edits
from flavorctl.migrate.spec_edits import Move
from flavorctl.migrate.stage import Stage, Work
from flavorctl.nova.guest.specs import is_true
from flavorctl.nova.keys.known import RENAMED, lookup
from flavorctl.nova.keys.records import BOOLEAN


def move_renamed(work: Work, stage: Stage) -> Work:
    moves, left = [], list(spec_edits.unused_lines(work.catalog, lambda key: key in RENAMED))
    for flavor, key, value in spec_edits.written_keys(work.catalog):
        if key not in RENAMED:
            continue
        move = Move(flavor, key, RENAMED[key], value)
        if why := spec_edits.someone_elses(work.catalog, flavor, key, move.new) or _obstacle(work.catalog, move):
            left.append(spec_edits.staying(flavor, key, why))
        else:
            moves.append(move)
    return (spec_edits.add_new if stage == "expand" else spec_edits.remove_old)(work.noting(left=left), moves)


def _obstacle(catalog: Catalog, move: Move) -> str | None:
    known = lookup(move.new)
    if not (known and known.exists_in(catalog.release)):
        return f"the release {catalog.release.number} does not read {move.new}"
    there = catalog.flavors[move.flavor].flavor.extra_specs.get(move.new, move.value)
    agree = is_true(there) == is_true(move.value) if known.value == BOOLEAN else there == move.value
    return None if agree else f"it is {move.value!r} and {move.new} is {there!r}; make them agree"
