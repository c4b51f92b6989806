"""Fill in the Jinja templates of an Ansible variables file."""

from flavorctl.importers.formats.ansible.templates import Variables

__all__ = ["Variables"]
