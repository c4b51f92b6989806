"""Read flavors and aggregates from an Ansible variables file.

run.py reads the file, lists.py finds the variables that hold flavors and aggregates, and roles.py reads their entries
as the roles do. templates.py fills in Jinja templates, with what functions.py allows.
"""
