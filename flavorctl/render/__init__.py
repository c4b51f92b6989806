"""Derive from a catalog what other tools and people need: a shell script, Hypervisor patches and design advice."""
