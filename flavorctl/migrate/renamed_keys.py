"""Move extra specs that Nova has renamed, such as hide_hypervisor_id, to their new names."""

from flavorctl.catalog.declared import Catalog
from flavorctl.migrate import spec_edits
from flavorctl.migrate.spec_edits import SpecMove
from flavorctl.migrate.stage import Stage, StageProgress
from flavorctl.nova.guest import is_true
from flavorctl.nova.keys.known import RENAMED, lookup
from flavorctl.nova.keys.records import BOOLEAN


def move_renamed_keys(progress: StageProgress, stage: Stage) -> StageProgress:
    moves, left = [], list(spec_edits.unused_profile_specs(progress.catalog, lambda key: key in RENAMED))
    for flavor, key, value in spec_edits.written_specs(progress.catalog):
        if key not in RENAMED:
            continue
        move = SpecMove(flavor, key, RENAMED[key], value)
        if why := spec_edits.why_unmanaged(progress.catalog, flavor, key, move.new) or _obstacle(
            progress.catalog, move
        ):
            left.append(spec_edits.unchanged_note(flavor, key, why))
        else:
            moves.append(move)
    progress = progress.with_notes(left=left)
    return spec_edits.add_new(progress, moves) if stage == "expand" else spec_edits.remove_old(progress, moves)


def _obstacle(catalog: Catalog, move: SpecMove) -> str | None:
    known = lookup(move.new)
    if not (known and catalog.release.has(known)):
        return f"the release {catalog.release.number} does not read {move.new}"
    new_value = catalog.flavors[move.flavor].flavor.extra_specs.get(move.new, move.value)
    agree = is_true(new_value) == is_true(move.value) if known.value == BOOLEAN else new_value == move.value
    return None if agree else f"it is {move.value!r} and {move.new} is {new_value!r}; make them agree"
