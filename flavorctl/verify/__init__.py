"""Prove placement on a live cloud by booting test servers."""
