"""A command whose help ends with examples."""

from typing import Any

import click


class CommandWithExamples(click.Command):
    def __init__(self, *args: Any, examples: dict[str, str], **kwargs: Any) -> None:
        """`examples` maps what a user wants to the command line that does it."""
        super().__init__(*args, **kwargs)
        self.examples = examples

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Examples"):
            # The lines are not wrapped, so that they can be pasted.
            formatter.write("\n".join(f"  # {purpose}\n  {line}\n" for purpose, line in self.examples.items()))
