"""Write the pages of docs/ that come from the program's own help, schema, keys and rules."""

import click

from flavorctl.cli.main import SECTIONS, main
from tests.docs.catalog_fields import catalog_fields_page
from tests.driver import REPOSITORY, flavorctl


def help_of(*names):
    """Return what `--help` prints in a terminal of 80 columns."""
    context = click.Context(main, info_name="flavorctl", terminal_width=78, **main.context_settings)
    for name in names:
        context = click.Context(main.get_command(context, name), parent=context, info_name=name)
    return context.get_help()


def commands_page():
    parts = [
        "# Commands",
        "`make docs` generates this page from what `flavorctl COMMAND --help` shows.",
        f"```text\n{help_of()}\n```",
    ]
    parts += [f"## {name}\n\n```text\n{help_of(name)}\n```" for names in SECTIONS.values() for name in names]
    return "\n\n".join(parts) + "\n"


GENERATORS = {
    "catalog-fields.md": catalog_fields_page,
    "commands.md": commands_page,
    "keys.md": lambda: flavorctl("keys", "--format", "markdown").out,
    "rules.md": lambda: flavorctl("rules", "--format", "markdown").out,
}

if __name__ == "__main__":
    for name, generate in GENERATORS.items():
        (REPOSITORY / "docs" / name).write_text(generate())
