"""Decide what to change in a cloud, in which order, and what that does to placement.

`build` makes a plan (`values`) out of `changes` and `steps`. `ordering` puts the steps in a safe order, and `guards`
finds the reasons to refuse the plan. `people` says which projects it concerns, and `drift` which changes undo one
that was made by hand. `undo` makes a plan from the record of an apply. Nothing here talks to a cloud.
"""
