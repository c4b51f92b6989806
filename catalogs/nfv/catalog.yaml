# yaml-language-server: $schema=../../schemas/catalog.schema.json
#
# Network functions on pinned CPUs and huge pages, beside ordinary hosts for their management servers. Copy it, and
# change the hosts and hardware to yours.
#
# No API shows a host's NUMA cells, huge pages or PCI devices, so `hardware` is what they are judged by, even live.
version: 1

cloud:
  release: "2026.2"
  # expect: {auth_url: "https://keystone.example.org/v3", region: RegionOne}  # fill in, to refuse any other cloud
  scheduler:  # as in the scheduler's nova.conf
    enable_isolated_aggregate_filtering: true
    enabled_filters:
      - ComputeFilter
      - ComputeCapabilitiesFilter
      - ImagePropertiesFilter
      - ServerGroupAntiAffinityFilter
      - ServerGroupAffinityFilter
      - NUMATopologyFilter  # neither of these two is on by default
      - PciPassthroughFilter
    pci_aliases: {crypto: required}  # each [pci] alias with its numa_policy

node_classes:
  control:
    description: Management and signalling
    hosts: ["ctl-[01-02]"]
    hardware: {vcpus: 32, ram: 128GiB, disk: 1000}
  dataplane:
    description: Two sockets with SMT, and crypto accelerators on the first
    hosts: ["dp-[01-02]"]
    exclusive: true  # a guest with no NUMA topology would float over both cells' memory
    ignore: [no-device-requested]  # only n1.crypto needs an accelerator
    hardware:
      vcpus: 8  # cpu_shared_set, where emulator threads run
      dedicated_cpus: 48  # cpu_dedicated_set
      ram: 128GiB
      disk: 1000
      numa_cells: 2
      threads_per_core: 2
      huge_pages: {1GiB: 96}
      traits: [HW_CPU_HYPERTHREADING]
      pci:
        - {alias: crypto, count: 2, numa_cell: 0}

profiles:
  pinned:
    node_class: dataplane
    extra_specs:
      hw:cpu_policy: dedicated
      hw:cpu_thread_policy: require  # vCPUs come in pairs, on the threads of one core
      hw:emulator_threads_policy: share
      hw:mem_page_size: 1GB  # Nova takes 1GB and 1GiB, but fails on 1G at boot

# A cell has 24 dedicated CPUs and 48 pages, so 2GiB to a vCPU uses up both together.
flavors:
  c1.medium: {node_class: control, vcpus: 4, ram: 8GiB, disk: 40}

  n1.small: {vcpus: 4, ram: 8GiB, disk: 20, profiles: [pinned]}
  n1.large: {vcpus: 12, ram: 24GiB, disk: 40, profiles: [pinned]}
  n1.wide:
    description: More than one cell holds, so it takes two
    vcpus: 32
    ram: 64GiB
    disk: 40
    profiles: [pinned]
    extra_specs:
      hw:numa_nodes: 2
  n1.crypto:
    description: One accelerator, in the cell of its CPUs
    vcpus: 8
    ram: 16GiB
    disk: 40
    profiles: [pinned]
    extra_specs:
      pci_passthrough:alias: crypto:1

policy:
  require_node_class: true
