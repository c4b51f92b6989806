"""The reader has split the catalog as the page's first step says, and has written the second region's root file."""

import shutil

SECOND_REGION = """\
version: 1
include: [../../common]
cloud:
  expect: {region: RegionTwo, auth_url: "https://keystone.example.org/v3"}
  scheduler: {}  # Nova's defaults
node_classes:
  general: {hosts: ["west-[01-40]"]}
  himem: {hosts: ["west-[41-44]"]}
"""


def prepare(lab, folder, run):
    root, heading, flavors = (folder / "catalog/catalog.yaml").read_text().partition("\nprofiles:\n")
    shutil.rmtree(folder / "catalog")
    files = {
        "common/flavors.yaml": heading + flavors,
        "regions/one/catalog.yaml": root + "include: [../../common]\n",
        "regions/two/catalog.yaml": SECOND_REGION,
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True)
        (folder / name).write_text(text)
