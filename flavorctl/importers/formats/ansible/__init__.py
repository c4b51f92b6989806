"""Fill in the Jinja templates of an Ansible variables file."""
