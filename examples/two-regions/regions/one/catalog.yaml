version: 1
include: [../../common]

cloud:
  expect: {auth_url: "https://keystone.example.org/v3", region: RegionOne}

overrides:
  node_classes:
    general: {hosts: ["gen-[01-03]"]}
    gpu: {hosts: [gpu-01]}
