"""Plan how to bring back what a recorded apply changed.

An apply record holds each changed object as it was before the apply and after it. Those are the object's two "ends".
An undo needs no catalog: it puts the first end back, and the result is ordered and guarded like any other plan.

    build.py           the entry point
    record.py          reads an apply record, and tells how far the apply got
    later_changes.py   finds what someone else has changed since the apply
    restoring.py       works out the cloud as the undo will leave it
    node_classes.py    works out the classes and settings that the undo is judged by
"""

from flavorctl.plan.undo.build import build_undo_plan
from flavorctl.plan.undo.record import RECORD_VERSION, RecordedApply, load_record

__all__ = ["RECORD_VERSION", "RecordedApply", "build_undo_plan", "load_record"]
