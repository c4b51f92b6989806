# The catalog whose apply on an empty lab wrote record-1.json.
version: 1
aggregates:
  rack: {hosts: [gen-01], metadata: {rack: a}}
flavors:
  small: {id: small, vcpus: 1, ram: 512, disk: 1, extra_specs: {"hw_rng:allowed": "true"}}
  diskless: {id: diskless, vcpus: 1, ram: 512}
