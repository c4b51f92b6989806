"""Import a small file of another tool's, and read the catalog back."""

import json
import textwrap
from typing import NamedTuple

from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.load import load_catalog
from tests.driver import flavorctl


class ImportedCatalog(NamedTuple):
    catalog: Catalog
    report: dict

    def flavor(self, name):
        return self.catalog.flavors[name].flavor

    def left(self, *words):
        """Return the one message about what was left behind that has all these words."""
        found = [message for message in self.report["left_behind"] if all(word in message for word in words)]
        assert len(found) == 1, self.report["left_behind"]
        return found[0]


def save(folder, content, name="source"):
    path = folder / name
    path.write_text(textwrap.dedent(content) if isinstance(content, str) else json.dumps(content))
    return path


def nova_conf(folder, *filters):
    return "--nova-conf", save(folder, f"[filter_scheduler]\nenabled_filters = {','.join(filters)}", "nova.conf")


def import_file(folder, form, path, *options):
    run = flavorctl("import", "--out", folder / "out", "--force", "--from", form, path, "--format", "json", *options)
    return ImportedCatalog(load_catalog(folder / "out"), run.json)


def imported(folder, form, content, *options):
    return import_file(folder, form, save(folder, content), *options)


def refusal(folder, form, content, *options):
    run = flavorctl("import", "--out", folder / "out", "--from", form, save(folder, content), *options, status=1)
    assert not (folder / "out").exists()
    return " ".join(run.err.split())
