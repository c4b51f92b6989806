"""Turn a cloud into a catalog whose first plan is empty.

run.py leads through the steps: node_classes.py guesses the node classes, confirmation.py checks those guesses,
families.py and sharing.py find what flavors have in common, quotas.py chooses the quotas, layout.py writes the files,
and existing_faults.py adds `ignore` entries for the errors that the cloud has already.
"""

from flavorctl.importers.adopt.existing_faults import ExistingFault
from flavorctl.importers.adopt.quotas import follows_keystone
from flavorctl.importers.adopt.run import Adoption, adopt
from flavorctl.importers.adopt.unfinished import with_replaces_finished

__all__ = ["Adoption", "ExistingFault", "adopt", "follows_keystone", "with_replaces_finished"]
