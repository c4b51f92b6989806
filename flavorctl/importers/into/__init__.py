"""`import --into`: edit an existing catalog so that it says what the cloud has.

selection.py chooses the objects. flavors.py and aggregates.py work out what their entries must say, and class_specs.py
tells a flavor's node classes. editor.py decides where that is written, and patches.py turns it into edits. run.py keeps
an edit only if it changes nothing else.
"""

from flavorctl.importers.into.run import Acceptance, import_into
from flavorctl.importers.into.selection import LeftOut

__all__ = ["Acceptance", "LeftOut", "import_into"]
