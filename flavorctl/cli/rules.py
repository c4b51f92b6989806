"""flavorctl rules"""

import click

from flavorctl.cli import options, output
from flavorctl.cli.help_text import CommandWithExamples
from flavorctl.errors import InputError
from flavorctl.report import reference
from flavorctl.rules import all_rules
from flavorctl.spelling import did_you_mean, nearest


@click.command(
    "rules",
    cls=CommandWithExamples,
    examples={"See why a finding matters, and how it is fixed": "flavorctl rules no-host"},
)
@click.argument("rule_id", metavar="[ID]", required=False)
@options.output_format("markdown")
def command(rule_id: str | None, output_format: str) -> None:
    """Describe the lint rules, or one rule and its fix."""
    known = all_rules()
    if rule_id and rule_id not in known:
        near = nearest(rule_id, known, 0.6)
        raise InputError(f"there is no rule {rule_id}", did_you_mean(near, "`flavorctl rules` lists them"))
    rules = [known[rule_id]] if rule_id else list(known.values())
    if output_format == "json":
        output.show_json({"rules": list(map(reference.rule_json, rules))})
    elif output_format == "markdown":
        click.echo(reference.rules_markdown(rules), nl=False)
    else:
        page = output.new_page()
        reference.write_rules(page, rules, in_full=bool(rule_id))
        output.show(page)
