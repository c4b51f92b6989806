"""Turn a catalog into what other tools and people need: commands, Hypervisor objects and a design."""
