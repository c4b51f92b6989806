"""Model the guest that Nova builds from a flavor and an image: its CPUs, NUMA cells and devices, or the refusal."""
