# yaml-language-server: $schema=../../schemas/catalog.schema.json
#
# A small cloud with four kinds of host. Copy it, and change the hosts, hardware and projects to yours.
#
# Flavors are named FAMILY GENERATION . SIZE. The family is one letter: m general, r high memory, g GPU, i local NVMe.
# The generation changes when the hardware does, so that a name never changes its meaning. Each size is twice the one
# before, so small servers fill the gaps that large ones leave.
#
# staging.yaml beside this file gives the same flavors to a smaller cloud.
version: 1
include: [flavors.yaml]

cloud:
  release: "2026.2"
  expect: {region: RegionOne}  # add your Keystone's auth_url: staging and production often share a region's name
  pinning: traits
  scheduler:  # as in the scheduler's nova.conf
    enable_isolated_aggregate_filtering: true
    enabled_filters:
      - ComputeFilter
      - ComputeCapabilitiesFilter
      - ImagePropertiesFilter
      - ServerGroupAntiAffinityFilter
      - ServerGroupAffinityFilter
      - AggregateInstanceExtraSpecsFilter
      - AggregateMultiTenancyIsolation
      - SameHostFilter
      - DifferentHostFilter

node_classes:
  general:
    description: Web, build and other everyday servers
    hosts: ["gen-[01-03]"]
    hardware: {vcpus: 64, ram: 256GiB, disk: 2000}
  himem:
    description: Databases and caches
    hosts: ["himem-[01-02]"]
    hardware: {vcpus: 96, ram: 1536GiB, disk: 2000}
  gpu:
    description: Two cards cut into seven MIG slices each, and one with four vGPUs
    hosts: ["gpu-[01-02]"]
    exclusive: true
    headroom: 10%
    hardware:
      vcpus: 64
      ram: 512GiB
      disk: 4000
      traits: [HW_CPU_X86_AVX512F]
      devices:
        - {resources: {CUSTOM_MIG_1G_5GB: 7}, count: 2}
        - {resources: {VGPU: 4}}
  nvme:
    description: Servers that need fast local scratch space
    hosts: ["nvme-[01-02]"]
    exclusive: true
    hardware: {vcpus: 48, ram: 384GiB, disk: 15000, traits: [STORAGE_DISK_SSD]}

access_lists:
  ml: [ml-research, analytics]  # also {tag: gpu}, {name: "ml-*", domain: Default} or {name: pilot, until: 2027-03-31}

policy:
  require_node_class: true
  required_specs: ["hw_rng:allowed"]
  name_pattern: '[mrgi]\d\.\w+'

assertions:  # tests of who can use what: a change that breaks one is refused
  - {node_class: gpu, only: [ml]}
  - {project: analytics, can_boot: "m1.*"}
