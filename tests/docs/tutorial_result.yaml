# Written by `flavorctl import`, and yours to edit.
# `flavorctl plan` shows what an edit would change.
version: 1

cloud:
  release: "2026.2"
  # Any other cloud is refused.
  expect: {region: RegionOne, auth_url: "http://127.0.0.1:5000/v3"}
  pinning: aggregate
  # As in nova.conf. What is left out takes Nova's default.
  scheduler:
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
    enable_isolated_aggregate_filtering: true

node_classes:
  general:
    hosts: ["gen-[01-03]"]
    key: pool
    hardware: {vcpus: 64, ram: 256GiB, disk: 2000}
  himem:
    hosts: ["himem-[01-02]"]
    key: pool
    hardware: {vcpus: 96, ram: 1536GiB, disk: 2000}
  nvme:
    hosts: ["nvme-[01-02]"]
    key: pool
    hardware: {vcpus: 48, ram: 384GiB, disk: 15000, traits: [STORAGE_DISK_SSD]}

aggregates:
  az1: {hosts: ["gen-[01-02]", himem-01, nvme-01], availability_zone: az1}
  az2: {hosts: [gen-03, himem-02, nvme-02], availability_zone: az2}

profiles:
  base:
    extra_specs:
      hw:watchdog_action: reset
      hw_rng:allowed: "true"
      hw:vif_multiqueue_enabled: "true"

families:
  m1:
    node_class: general
    profiles: [base]
    sizes:
      small: {vcpus: 1, ram: 2GiB, disk: 20GiB}
      medium: {vcpus: 2, ram: 4GiB, disk: 40GiB}
      large: {vcpus: 4, ram: 8GiB, disk: 80GiB}
      xlarge: {vcpus: 8, ram: 16GiB, disk: 160GiB}
  r1:
    node_class: himem
    disk: 40GiB
    profiles: [base]
    sizes:
      medium: {vcpus: 1, ram: 8GiB}
      large: {vcpus: 2, ram: 16GiB}
      xlarge: {vcpus: 4, ram: 32GiB}

flavors:
  i1.large: {node_class: nvme, vcpus: 2, ram: 8GiB, disk: 500GiB, profiles: [base]}
  i1.xlarge: {node_class: nvme, vcpus: 4, ram: 16GiB, disk: 1000GiB, profiles: [base]}
