"""The catalog is that of a cloud on 2023.1, with a filter that is about to go and a key that Nova has renamed.

The lab cannot be upgraded, so it offers the API of 2024.1 from the start. The page's steps before the upgrade read no
cloud.
"""

WINDOWS_FLAVOR = """\
  win.large:
    node_class: general
    vcpus: 4
    ram: 8GiB
    disk: 80GiB
    extra_specs: {hide_hypervisor_id: "true"}
"""
GENERAL_HOSTS = '    hosts: ["gen-[01-03]"]\n'
LAST_FILTER = "      - DifferentHostFilter\n"


def prepare(lab, folder, run):
    path = folder / "catalog/catalog.yaml"
    text = path.read_text().replace(GENERAL_HOSTS, GENERAL_HOSTS + '    metadata: {hide_hypervisor_id: "true"}\n')
    path.write_text(text + WINDOWS_FLAVOR)
    run("flavorctl apply catalog --yes")
    text = path.read_text().replace('release: "2026.2"', 'release: "2023.1"')
    path.write_text(text.replace(LAST_FILTER, LAST_FILTER + "      - AvailabilityZoneFilter\n"))
    lab.cap_microversion("2.96")
