"""flavorctl rules"""

import click

from flavorctl.cli import options, output
from flavorctl.cli.help_text import CommandWithExamples
from flavorctl.errors import InputError
from flavorctl.report.rules import rule_json, rule_markdown, rules_markdown, write_rule, write_rule_list
from flavorctl.rules.audit import STALE_FLAVOR
from flavorctl.rules.descriptions import RuleDescription, all_descriptions
from flavorctl.spelling import did_you_mean, nearest


@click.command(
    "rules",
    cls=CommandWithExamples,
    examples={
        "See why a finding matters, and how it is fixed": "flavorctl rules no-host",
        "List every rule, by subject": "flavorctl rules",
    },
)
@click.argument("rule_id", metavar="[ID]", required=False)
@options.output_format("markdown")
def command(rule_id: str | None, output_format: str) -> None:
    """List the rules, or explain one with an example and its fix.

    Every finding names its rule in brackets. Given that ID, this shows what the rule finds, why that matters, a
    catalog that fails and the fixed one. The lines that differ end in "# <--".

    To accept a finding, list its ID under `ignore` on the flavor, node class or aggregate, or under `policy` for the
    whole catalog. You cannot ignore a fault in reading the catalog, a change that a plan refuses, or a broken
    assertion.
    """
    chosen = [_find(rule_id)] if rule_id else list(all_descriptions().values())
    if output_format == "json":
        output.show_json({"rules": [rule_json(each) for each in sorted(chosen, key=lambda each: each.rule.id)]})
    elif output_format == "markdown":
        click.echo(rule_markdown(chosen[0]) if rule_id else rules_markdown(chosen), nl=False)
    else:
        page = output.new_page()
        if rule_id:
            write_rule(page, chosen[0])
        else:
            write_rule_list(page, chosen)
        output.show(page)


def _find(rule_id: str) -> RuleDescription:
    known = all_descriptions()
    if rule_id == STALE_FLAVOR:
        message = f"{STALE_FLAVOR} is no rule: `audit` reports it for a server whose flavor has changed since it booted"
        raise InputError(message, "to accept such servers, list it under `ignore` as you would a rule")
    if rule_id not in known:
        near = nearest(rule_id, known, 0.6)
        raise InputError(f"there is no rule {rule_id}", did_you_mean(near, "`flavorctl rules` lists them"))
    return known[rule_id]
