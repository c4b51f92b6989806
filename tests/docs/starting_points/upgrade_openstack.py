"""For this page, the catalog says 2023.1, and has a filter that is about to go and a key that Nova has renamed.

You have no upgrade to do in step 2, since the practice cloud offers the API of 2024.1 from the start.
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
    text = path.read_text().replace(f'release: "{lab.release.number}"', 'release: "2023.1"')
    path.write_text(text.replace(LAST_FILTER, LAST_FILTER + "      - AvailabilityZoneFilter\n"))
    conf = folder / "nova.conf"
    conf.write_text(conf.read_text().replace("DifferentHostFilter", "DifferentHostFilter,AvailabilityZoneFilter"))
    lab.cap_microversion("2.96")
