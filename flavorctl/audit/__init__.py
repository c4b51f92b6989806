"""Find the running servers that break a catalog's promises, and the commands that would fix that."""
