"""Since then, a large database has filled the only high-memory host of az2, and a boot into that zone has failed."""


def prepare(lab, folder, run):
    lab.nova("PUT", f"/os-quota-sets/{lab.project_id('finance')}", {"quota_set": {"ram": -1}})
    pool = {"aggregate_instance_extra_specs:pool": "himem"}
    lab.create_flavor("r1.database", vcpus=8, ram=1510 * 1024, disk=40, extra_specs=pool)
    # Only an admin may name a host by default. Naming the zone instead would bind the server to it.
    lab.policy("nova", {"compute:servers:create:requested_destination": "@"})
    database = lab.boot("r1.database", name="warehouse", project="finance", host="himem-02", image="cirros")
    lab.policy("nova", {})
    failed = lab.boot("r1.xlarge", name="etl-1", project="analytics", zone="az2", image="cirros")
    assert (database["status"], failed["status"]) == ("ACTIVE", "ERROR")
