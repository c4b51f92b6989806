"""Check a catalog, alone or against a cloud. Each module holds the checks of one subject, and run.py lists them.

A check is a function that yields findings. The records of its rules are in flavorctl/rules.
"""
