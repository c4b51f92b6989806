"""Approvals: what an --allow flag is on the command line, for one change to one object.

digests.py    the approval that each guarded change needs
matching.py   which of a plan's guards the catalog's approvals lift, and which of those approvals are left over
"""
