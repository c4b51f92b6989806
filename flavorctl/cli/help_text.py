"""A command whose help groups its options under headings, and ends with examples."""

from typing import Any

import click


class OptionUnderHeading(click.Option):
    """An option that several commands share, and that the help sets apart from a command's own."""

    def __init__(self, *args: Any, heading: str, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.heading = heading


class CommandWithExamples(click.Command):
    def __init__(self, *args: Any, examples: dict[str, str], **kwargs: Any) -> None:
        """`examples` maps what a user wants to the command line that does it."""
        super().__init__(*args, **kwargs)
        self.examples = examples

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Options": []}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (row := parameter.get_help_record(ctx)):
                heading = parameter.heading if isinstance(parameter, OptionUnderHeading) else "Options"
                sections.setdefault(heading, []).append(row)
        for heading, rows in sections.items():
            with formatter.section(heading):
                formatter.write_dl(rows)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Examples"):
            # The lines are not wrapped, so that they can be pasted.
            formatter.write("\n".join(f"  # {purpose}\n  {line}\n" for purpose, line in self.examples.items()))
