"""The catalogs and examples that the project ships, for whichever release the lab runs."""

import re
import shutil

from tests.driver import REPOSITORY


def copy_for_lab(lab, path, folder):
    """Copy one of the repository's folders into `folder`, and make the copy declare the lab's release."""
    copy = shutil.copytree(REPOSITORY / path, folder / path)
    for file in copy.rglob("*.yaml"):
        file.write_text(re.sub(r'release: ".*?"', f'release: "{lab.release.number}"', file.read_text()))
    return copy
