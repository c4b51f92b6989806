"""Nova's weighers, one in each file. `known.py` tells which of them a scheduler runs, and with what multipliers."""
