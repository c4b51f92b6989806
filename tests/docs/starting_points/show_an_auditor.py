"""Two GPU hosts have since joined as an exclusive class, with a flavor for one project."""

import json

from tests.driver import REPOSITORY

GPU_CLASS = """\
node_classes:
  gpu:
    hosts: ["gpu-[01-02]"]
    exclusive: true
"""
GPU_FLAVOR = """\
  g1.large:
    node_class: gpu
    vcpus: 8
    ram: 32GiB
    disk: 80GiB
    projects: [ml-research]
    extra_specs: {"resources:VGPU": "1"}
"""


def prepare(lab, folder, run):
    shapes = json.loads((REPOSITORY / "tests/lab/hosts.json").read_text())
    lab.add_hosts([shape for shape in shapes if shape["name"] == "gpu"])
    catalog = folder / "catalog/catalog.yaml"
    text = catalog.read_text().replace("node_classes:\n", GPU_CLASS)
    text = text.replace("nvme-01]", "nvme-01, gpu-01]").replace("nvme-02]", "nvme-02, gpu-02]")  # one for each zone
    catalog.write_text(text + GPU_FLAVOR)
    run("flavorctl apply catalog --yes")
