version: 1
include: [../../common]

cloud:
  expect: {auth_url: "https://keystone.example.org/v3", region: RegionOne}

node_classes:
  general:
    hosts: ["gen-[01-03]"]
    hardware: {vcpus: 64, ram: 256GiB, disk: 2000}
  gpu:
    hosts: [gpu-01]
    exclusive: true
    hardware:
      vcpus: 64
      ram: 512GiB
      disk: 4000
      traits: [HW_CPU_X86_AVX512F]
      devices:
        - {resources: {CUSTOM_MIG_1G_5GB: 7}, count: 2}
        - {resources: {VGPU: 4}}

flavors:
  g1.vgpu:  # in this region only
    node_class: gpu
    vcpus: 4
    ram: 24GiB
    disk: 80
    access_lists: [ml]
    extra_specs:
      resources:VGPU: 1
