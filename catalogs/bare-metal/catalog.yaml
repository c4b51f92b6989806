# yaml-language-server: $schema=../../schemas/catalog.schema.json
#
# Two kinds of Ironic machine behind one nova-compute service. Copy it, and change the service's host, the resource
# classes and the projects to yours.
#
# A class with `resource_class` gives its flavors one unit of that class and the three zero overrides. No filter is
# needed: Placement alone picks the machine.
version: 1

cloud:
  release: "2026.2"
  # expect: {auth_url: "https://keystone.example.org/v3", region: RegionOne}  # fill in, to refuse any other cloud
  scheduler:  # as in the scheduler's nova.conf
    enabled_filters:
      - ComputeFilter
      - ComputeCapabilitiesFilter
      - ImagePropertiesFilter
      - ServerGroupAntiAffinityFilter
      - ServerGroupAffinityFilter

node_classes:
  metal-compute:
    description: Two-socket compute machines
    hosts: [ironic-01]  # the compute service, not the machines
    resource_class: compute.large  # as in Ironic; Placement calls it CUSTOM_COMPUTE_LARGE
    hardware:
      nodes: 4  # machines of this class on each service
      capabilities: {boot_mode: uefi}
  metal-gpu:
    description: Machines with eight GPUs
    hosts: [ironic-01]
    resource_class: gpu.a100
    headroom: 50%  # one of the two stays free
    hardware:
      nodes: 2
      traits: [CUSTOM_INFINIBAND]  # set on the nodes in Ironic, which owns their traits

# Aggregates hold the whole service, so zones and pinned projects cover all its machines.
aggregates:
  metal-hall:
    availability_zone: metal
    hosts: [ironic-01]

access_lists:
  ml: [ml-research]

# vcpus and ram are for show. disk sizes the root partition.
flavors:
  b1.large:
    node_class: metal-compute
    vcpus: 128
    ram: 512GiB
    disk: 480
    extra_specs:
      capabilities:boot_mode: uefi
  b1.gpu:
    node_class: metal-gpu
    vcpus: 128
    ram: 1TiB
    disk: 960
    access_lists: [ml]  # a private flavor guards these machines and leaves the service's others open
    extra_specs:
      trait:CUSTOM_INFINIBAND: required

policy:
  require_node_class: true
