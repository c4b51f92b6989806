# A catalog with no fault, whose profile `shared` reaches 27 flavors. It fits the hosts of examples/snapshot.json.
version: 1
cloud:
  release: "2026.2"
  pinning: aggregate
  scheduler:
    enable_isolated_aggregate_filtering: true
    enabled_filters:
      - ComputeFilter
      - ComputeCapabilitiesFilter
      - ImagePropertiesFilter
      - ServerGroupAntiAffinityFilter
      - ServerGroupAffinityFilter
      - AggregateInstanceExtraSpecsFilter
      - AggregateMultiTenancyIsolation
      - NUMATopologyFilter
x-watchdog: &watchdog
  hw:watchdog_action: reset
  trait:STORAGE_DISK_SSD: required
node_classes:
  general:
    hosts: ["gen-[01-03]"]
    hardware: {vcpus: 64, ram: 256GiB, disk: 2000}
  himem:
    hosts: [himem-01, himem-02]
    access_lists: [databases]
    hardware: {vcpus: 96, ram: 1536GiB, disk: 2000}
  gpu:
    hosts: ["gpu-[01-02]"]
    exclusive: true
    pinning: traits
    hardware:
      vcpus: 64
      ram: 512GiB
      disk: 4000
      devices:
        - {resources: {CUSTOM_MIG_1G_5GB: 7}, count: 2}
        - {resources: {VGPU: 4}}
  nvme:
    hosts: ["nvme-[01-02]"]
    hardware: {vcpus: 48, ram: 384GiB, disk: 15000, traits: [STORAGE_DISK_SSD]}
aggregates:
  east:
    hosts: ["gen-[01-03]", himem-01, gpu-01, nvme-01]
    availability_zone: zone-east
    metadata: {storage: replicated}
    traits: [CUSTOM_FAST_NETWORK]
  west:
    hosts: [himem-02, gpu-02, nvme-02]
    availability_zone: zone-west
access_lists:
  researchers: [ml-research, analytics]
  databases: [finance, web]
profiles:
  base:
    extra_specs:
      hw_rng:allowed: true
  shared:
    node_class: general
    extra_specs:
      hw:cpu_policy: shared
      aggregate_instance_extra_specs:storage: replicated
      trait:CUSTOM_FAST_NETWORK: required
  accelerated:
    node_class: gpu
    access_lists: [researchers]
    extra_specs:
      resources:CUSTOM_MIG_1G_5GB: 1
families:
  m1:
    profiles: [base, shared]
    disk: 20
    sizes:
      tiny: {vcpus: 1, ram: 1GiB}
      small: {vcpus: 1, ram: 2GiB}
      medium: {vcpus: 2, ram: 4GiB}
      large: {vcpus: 4, ram: 8GiB}
      xlarge: {vcpus: 8, ram: 16GiB}
      2xlarge: {vcpus: 12, ram: 24GiB}
      3xlarge: {vcpus: 16, ram: 32GiB}
      4xlarge: {vcpus: 24, ram: 48GiB}
      5xlarge: {vcpus: 32, ram: 64GiB}
    variants:
      "": {}
      .swap: {swap: 1GiB}
      .disk: {disk: 100}
  r1:
    node_class: himem
    profiles: [base]
    access_lists: [databases]
    disk: 40
    sizes:
      large: {vcpus: 2, ram: 24GiB}
      xlarge: {vcpus: 4, ram: 48GiB}
flavors:
  i1.large: {node_class: nvme, vcpus: 2, ram: 8GiB, disk: 0, profiles: [base], extra_specs: *watchdog, ignore: [zero-disk]}
  i1.xlarge: {node_class: nvme, vcpus: 4, ram: 16GiB, disk: 900, profiles: [base], extra_specs: *watchdog}
  g1.mig1: {vcpus: 4, ram: 24GiB, disk: 80, profiles: [base, accelerated]}
  g1.vgpu: {vcpus: 8, ram: 48GiB, disk: 80, profiles: [base, accelerated], extra_specs: {resources:VGPU: 1}}
overrides:
  flavors:
    "r1.*": {node_class: himem, extra_specs: {hw:cpu_sockets: 1}}
policy:
  require_node_class: true
  required_specs: ["hw_rng:allowed"]
quotas:
  - {project: analytics, cores: 20}
assertions:
  - {node_class: gpu, only: [researchers]}
  - {node_class: himem, only: [databases]}
  - {project: analytics, can_boot: "m1.*", zone: zone-east}
  - {project: finance, can_boot: r1.large}
  - {project: ml-research, can_boot: g1.mig1}
  - {project: web, cannot_boot: "g1.*"}
