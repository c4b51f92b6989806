"""The reference catalog, for whichever release the lab runs."""

import re
import shutil

from tests.driver import REFERENCE


def reference_for(lab, folder):
    """Return a copy in `folder` that declares the lab's release."""
    copy = shutil.copytree(REFERENCE, folder / "reference")
    root = copy / "catalog.yaml"
    root.write_text(re.sub(r'release: ".*?"', f'release: "{lab.release.number}"', root.read_text()))
    return copy
