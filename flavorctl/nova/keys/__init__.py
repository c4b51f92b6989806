"""The extra specs and the keys of aggregate metadata that Nova and other projects read, as data."""
