# yaml-language-server: $schema=../../schemas/catalog.schema.json
profiles:
  base:
    extra_specs:
      hw_rng:allowed: true  # guests get entropy from the host
  gpu:
    node_class: gpu
    access_lists: [ml]

flavors:
  m1.small: {node_class: general, vcpus: 1, ram: 2GiB, disk: 20, profiles: [base]}
  m1.medium: {node_class: general, vcpus: 2, ram: 4GiB, disk: 40, profiles: [base]}
  m1.large: {node_class: general, vcpus: 4, ram: 8GiB, disk: 80, profiles: [base]}
  m1.xlarge: {node_class: general, vcpus: 8, ram: 16GiB, disk: 160, profiles: [base]}

  r1.large: {node_class: himem, vcpus: 2, ram: 24GiB, disk: 30, profiles: [base]}
  r1.xlarge: {node_class: himem, vcpus: 4, ram: 48GiB, disk: 60, profiles: [base]}

  i1.large: {node_class: nvme, vcpus: 4, ram: 23GiB, disk: 20, ephemeral: 900, profiles: [base]}
  i1.xlarge: {node_class: nvme, vcpus: 8, ram: 46GiB, disk: 40, ephemeral: 1800, profiles: [base]}

  g1.mig1:
    description: One MIG slice
    vcpus: 4
    ram: 24GiB
    disk: 80
    profiles: [base, gpu]
    extra_specs:
      resources:CUSTOM_MIG_1G_5GB: 1
  # Needs 2026.1: before that, Nova attaches the mediated devices of one card only.
  g1.mig2:
    description: Two MIG slices, of the same card or not
    vcpus: 8
    ram: 48GiB
    disk: 160
    profiles: [base, gpu]
    extra_specs:
      group_policy: none
      resources1:CUSTOM_MIG_1G_5GB: 1
      resources2:CUSTOM_MIG_1G_5GB: 1
  g1.vgpu:
    description: One vGPU
    vcpus: 4
    ram: 24GiB
    disk: 80
    profiles: [base, gpu]
    extra_specs:
      resources:VGPU: 1
