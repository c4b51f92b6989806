"""Read the flavors and aggregates of other tools' files.

Each tool has one module or folder, which declares the tool's entries as typed values, and readers.py lists them all.
documents.py turns a file into plain data, entries.py checks one entry against its type, and result.py collects what was
read and what was left behind.
"""

from flavorctl.importers.formats.readers import ALIASES, READERS, read_other_tool

__all__ = ["ALIASES", "READERS", "read_other_tool"]
