"""Explain a boot or a move on the hosts as they are used now. These files load the simulator, and with it NumPy."""
