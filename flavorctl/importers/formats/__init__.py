"""Read the flavors and aggregates of other tools' files. Each tool has one module."""
