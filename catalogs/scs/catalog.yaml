# yaml-language-server: $schema=../../schemas/catalog.schema.json
#
# The standard flavors of the Sovereign Cloud Stack (scs-0103, v1.2). With policy.scs, each name gives the flavor its
# sizes and scs: specs. Change the hosts and hardware to yours.
version: 1

cloud:
  release: "2026.2"
  # expect: {auth_url: "https://keystone.example.org/v3", region: RegionOne}  # fill in, to refuse any other cloud
  scheduler: {}  # Nova's default filters are enough

node_classes:
  general:
    hosts: ["gen-[01-03]"]
    # V allows a CPU ratio of 5 on whole cores, but only 3 with threads_per_core: 2.
    hardware: {vcpus: 64, ram: 256GiB, disk: 2000, numa_cells: 2, threads_per_core: 1}
  ssd:
    hosts: ["nvme-[01-02]"]
    hardware: {vcpus: 48, ram: 384GiB, disk: 15000, numa_cells: 2, threads_per_core: 1, traits: [STORAGE_DISK_SSD]}

policy:
  scs: true
  require_node_class: true

profiles:
  general: {node_class: general, extra_specs: {"hw_rng:allowed": true}}
  ssd: {node_class: ssd, extra_specs: {"hw_rng:allowed": true}}

flavors:
  # Mandatory
  SCS-1L-1: {profiles: [general]}
  SCS-1V-2: {profiles: [general]}
  SCS-1V-4: {profiles: [general]}
  SCS-1V-8: {profiles: [general]}
  SCS-2V-4: {profiles: [general]}
  SCS-2V-8: {profiles: [general]}
  SCS-2V-16: {profiles: [general]}
  SCS-4V-8: {profiles: [general]}
  SCS-4V-16: {profiles: [general]}
  SCS-4V-32: {profiles: [general]}
  SCS-8V-16: {profiles: [general]}
  SCS-8V-32: {profiles: [general]}
  SCS-16V-32: {profiles: [general]}
  SCS-2V-4-20s: {profiles: [ssd]}
  SCS-4V-16-100s: {profiles: [ssd]}

  # Recommended
  SCS-1L-1-5: {profiles: [general]}
  SCS-1V-2-5: {profiles: [general]}
  SCS-1V-4-10: {profiles: [general]}
  SCS-1V-8-20: {profiles: [general]}
  SCS-2V-4-10: {profiles: [general]}
  SCS-2V-8-20: {profiles: [general]}
  SCS-2V-16-50: {profiles: [general]}
  SCS-4V-8-20: {profiles: [general]}
  SCS-4V-16-50: {profiles: [general]}
  SCS-4V-32-100: {profiles: [general]}
  SCS-8V-16-50: {profiles: [general]}
  SCS-8V-32-100: {profiles: [general]}
  SCS-16V-32-100: {profiles: [general]}
  SCS-8V-64: {profiles: [general]}
  SCS-16V-64: {profiles: [general]}
  SCS-16V-128: {profiles: [general]}
