"""flavorctl keys"""

import click

from flavorctl.cli import options, output
from flavorctl.cli.help_text import CommandWithExamples
from flavorctl.errors import InputError
from flavorctl.nova.keys.known import all_keys, find_keys
from flavorctl.report import reference
from flavorctl.spelling import did_you_mean, nearest


@click.command(
    "keys",
    cls=CommandWithExamples,
    examples={
        "See what a key does, and which values it takes": "flavorctl keys hw:mem_page_size",
        "See every key of one namespace": "flavorctl keys hw_rng",
    },
)
@click.argument("key", required=False)
@options.output_format("markdown")
def command(key: str | None, output_format: str) -> None:
    """Describe the known extra specs and metadata keys.

    KEY is a key, a glob pattern, a namespace such as hw, or an owner such as Blazar. Without KEY, all keys are listed
    in brief.
    """
    keys = find_keys(key) if key else all_keys()
    if key and not keys:
        near = nearest(key, (known.name for known in all_keys()), 0.6)
        raise InputError(f"no key matches {key}", did_you_mean(near, "`flavorctl keys` lists them"))
    if output_format == "json":
        output.show_json({"keys": list(map(reference.key_json, keys))})
    elif output_format == "markdown":
        click.echo(reference.keys_markdown(keys), nl=False)
    else:
        page = output.new_page()
        reference.write_keys(page, keys, in_full=bool(key))
        output.show(page)
