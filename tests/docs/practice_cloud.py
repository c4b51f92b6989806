"""The cloud of the tutorial and the how-to pages: a small one that was run by hand for years."""

ZONES = {
    "az1": ["gen-01", "gen-02", "himem-01", "nvme-01"],
    "az2": ["gen-03", "himem-02", "nvme-02"],
}
POOLS = {
    "general": ["gen-01", "gen-02", "gen-03"],
    "himem": ["himem-01", "himem-02"],
    "nvme": ["nvme-01", "nvme-02"],
}

POOL = "aggregate_instance_extra_specs:pool"
MISSPELT_POOL = "aggregate_instance_extra_spec:pool"
COMMON_SPECS = {"hw_rng:allowed": "true", "hw:watchdog_action": "reset"}
# The name, vCPUs, GiB of RAM, GiB of disk, and the key and value that choose the hosts.
FLAVORS = [
    ("m1.small", 1, 2, 20, POOL, "general"),
    ("m1.medium", 2, 4, 40, POOL, "general"),
    ("m1.large", 4, 8, 80, POOL, "general"),
    ("r1.medium", 1, 8, 40, POOL, "himem"),
    ("r1.large", 2, 16, 40, POOL, "himem"),
    ("r1.xlarge", 4, 32, 40, POOL, "himem"),
    ("i1.large", 2, 8, 500, POOL, "nvme"),
    ("i1.xlarge", 4, 16, 1000, MISSPELT_POOL, "nvme"),
]
# The name, project, flavor and host.
SERVERS = [
    ("web-1", "web", "m1.small", "gen-01"),
    ("web-2", "web", "m1.small", "gen-02"),
    ("ledger", "finance", "m1.large", "gen-01"),
    ("cache", "analytics", "r1.large", "himem-01"),
]


def build(lab):
    """Fill an empty lab."""
    lab.remove_hosts("gpu-01", "gpu-02")
    for zone, hosts in ZONES.items():
        lab.create_aggregate(zone, hosts=hosts, zone=zone)
    for pool, hosts in POOLS.items():
        lab.create_aggregate(pool, hosts=hosts, metadata={"pool": pool})
    for name, vcpus, ram, disk, key, pool in FLAVORS:
        lab.create_flavor(name, vcpus, ram * 1024, disk, extra_specs=COMMON_SPECS | {key: pool})
    lab.create_image("cirros")

    # Naming each server's host makes every run alike. By default only an admin may do that.
    lab.policy("nova", {"compute:servers:create:requested_destination": "@"})
    for name, project, flavor, host in SERVERS:
        assert lab.boot(flavor, name=name, project=project, host=host, image="cirros")["status"] == "ACTIVE"
    lab.policy("nova", {})
