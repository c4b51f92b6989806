"""What Nova makes of a flavor and an image at boot: the guest's CPUs, NUMA cells and devices."""
