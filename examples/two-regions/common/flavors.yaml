# What both regions offer. Each region's root file adds its hosts, and says what else differs there.
cloud:
  release: "2026.2"
  scheduler:
    enable_isolated_aggregate_filtering: true

node_classes:
  general:
    hardware: {vcpus: 64, ram: 256GiB, disk: 2000}
  gpu:
    exclusive: true
    hardware:
      vcpus: 64
      ram: 512GiB
      disk: 4000
      traits: [HW_CPU_X86_AVX512F]
      devices:
        - {resources: {CUSTOM_MIG_1G_5GB: 7}, count: 2}
        - {resources: {VGPU: 4}}

access_lists:
  ml: [ml-research]

families:
  m1:
    node_class: general
    sizes:
      small: {vcpus: 1, ram: 2GiB, disk: 20}
      large: {vcpus: 4, ram: 8GiB, disk: 80}

flavors:
  g1.vgpu:
    node_class: gpu
    vcpus: 4
    ram: 24GiB
    disk: 80
    access_lists: [ml]
    extra_specs:
      resources:VGPU: 1
