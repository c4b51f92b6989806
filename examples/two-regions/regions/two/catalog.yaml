version: 1
include: [../../common]

cloud:
  expect: {auth_url: "https://keystone.example.org/v3", region: RegionTwo}

overrides:
  node_classes:
    general: {hosts: ["west-[001-040]"], hardware: {vcpus: 128, ram: 512GiB, disk: 4000}}
    gpu: {omit: true}  # this region has no GPUs
  flavors:
    "g1.*": {omit: true}
    m1.large: {disk: 100}
