"""Explain the scheduler's answers in the catalog's terms.

This folder says why a request has no host and which change would give it one: on empty hosts, and in `now/` on
hosts as they are used. It also works out which flavors and projects the catalog allows on each node, which is what
`verify` and `audit` compare real servers with.
"""
