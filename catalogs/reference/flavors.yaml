# yaml-language-server: $schema=../../schemas/catalog.schema.json
profiles:
  base:
    extra_specs:
      hw_rng:allowed: true  # guests get entropy from the host
  gpu:
    node_class: gpu
    access_lists: [ml]

families:  # one flavor for each size, such as m1.small
  m1:
    node_class: general
    profiles: [base]
    sizes:
      small: {vcpus: 1, ram: 2GiB, disk: 20}
      medium: {vcpus: 2, ram: 4GiB, disk: 40}
      large: {vcpus: 4, ram: 8GiB, disk: 80}
      xlarge: {vcpus: 8, ram: 16GiB, disk: 160}
  r1:
    node_class: himem
    profiles: [base]
    sizes:
      large: {vcpus: 2, ram: 24GiB, disk: 30}
      xlarge: {vcpus: 4, ram: 48GiB, disk: 60}
  i1:
    node_class: nvme
    profiles: [base]
    sizes:
      large: {vcpus: 4, ram: 23GiB, disk: 20, ephemeral: 900}
      xlarge: {vcpus: 8, ram: 46GiB, disk: 40, ephemeral: 1800}

flavors:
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
    renamed_from: gpu.vgpu  # apply retires a flavor of that name, and audit advises its servers to resize
    vcpus: 4
    ram: 24GiB
    disk: 80
    profiles: [base, gpu]
    extra_specs:
      resources:VGPU: 1
