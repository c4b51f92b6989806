"""An apply has stopped half way, because Nova's policy refused a grant. The policy has been put right since."""

NEW_FLAVORS = """\
  i1.medium: {node_class: nvme, vcpus: 1, ram: 4GiB, disk: 250GiB, profiles: [base]}
  i1.finance: {node_class: nvme, vcpus: 8, ram: 32GiB, disk: 2000GiB, profiles: [base], projects: [finance]}
"""


def prepare(lab, folder, run):
    run("git init && git add catalog")
    with open(folder / "catalog/catalog.yaml", "a") as catalog:
        catalog.write(NEW_FLAVORS)
    lab.policy("nova", {"os_compute_api:os-flavor-access:add_tenant_access": "!"})
    run("! flavorctl apply catalog --yes --record failed.json > apply.log 2>&1")
    lab.policy("nova", {})
