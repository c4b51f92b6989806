"""Turn a cloud into a catalog whose first plan is empty.

run.py leads through the steps: node_classes.py guesses the node classes, confirmation.py checks those guesses,
layout.py writes the files, and existing_faults.py adds `ignore` entries for the errors that the cloud has already.
"""

from flavorctl.importers.adopt.existing_faults import ExistingFault
from flavorctl.importers.adopt.run import Adoption, adopt
from flavorctl.importers.adopt.unfinished import with_replaces_finished

__all__ = ["Adoption", "ExistingFault", "adopt", "with_replaces_finished"]
