# yaml-language-server: $schema=../../schemas/catalog.schema.json
#
# The flavors of catalog.yaml on a staging cloud, which has hosts of two generations and no special ones.
version: 1
include: [flavors.yaml]

cloud:
  release: "2026.2"
  expect: {region: Staging}

node_classes:
  general:
    select: {name: "staging-*", count: 4}  # found in the cloud at each plan
    hardware:
      - {hosts: ["staging-[1-2]"], vcpus: 32, ram: 128GiB, disk: 1000}
      - {vcpus: 64, ram: 256GiB, disk: 2000}  # all the others

families:
  test:  # test.small, test.small.swap, test.large and test.large.swap
    node_class: general
    disk: 10
    sizes:
      small: {vcpus: 1, ram: 1GiB}
      large: {vcpus: 2, ram: 4GiB}
    variants:
      "": {}
      .swap: {swap: 1GiB}

overrides:
  flavors:
    "r1.*": {node_class: general}
    "i1.*": {omit: true}
    "g1.*": {omit: true}
    m1.xlarge: {disk: 40}
