"""The type of the options that take a name and a number, such as --boot FLAVOR=COUNT."""

import re

import click


class NamedCount(click.ParamType):  # type: ignore[type-arg]  # Older releases of click take no type argument.
    """It gives the name and the number. The name may hold an equals sign, as a flavor's may."""

    name = "NAME=COUNT"

    def __init__(self, most: int) -> None:
        self._most = most

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> tuple[str, int]:
        match = re.fullmatch(r"(.+)=([0-9]+)", value, re.DOTALL)
        if not match:
            self.fail(f"{value!r} is not {(param and param.metavar) or self.name}, with a whole number", param, ctx)
        digits = match[2].lstrip("0") or "0"
        if len(digits) > len(str(self._most)) or int(digits) > self._most:
            self.fail(f"the number for {match[1]!r} is over the limit of {self._most:,}", param, ctx)
        return match[1], int(digits)
