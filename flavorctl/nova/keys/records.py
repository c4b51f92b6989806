"""The types that describe a key and the values that it takes."""

import re
from typing import Literal, NamedTuple

from flavorctl.nova.releases import Release

Kind = Literal["text", "boolean", "integer", "number", "choice", "pattern", "expression", "cpus", "pages", "aliases"]
Scope = Literal["flavor", "aggregate"]

NOVA = "Nova"
ALWAYS = range(1000)
NEVER = range(0)

_PLACEHOLDERS = {
    "n": "(?:0|[1-9][0-9]*)",
    "group": "[a-zA-Z0-9_-]{0,64}",
    "path": r"(?::\w+)*",
    "suffix": ".*",
}


class Value(NamedTuple):
    """The values that a key takes."""

    kind: Kind = "text"
    choices: tuple[str, ...] = ()
    minimum: int | None = None
    maximum: int | None = None
    pattern: str | None = None
    """The form that Nova's validator demands of the whole value."""
    form: str = ""
    """The valid values, in words."""
    newer: tuple[tuple[str, int], ...] = ()
    """Choices that came after the key, each with its first major version of Nova."""
    refused: tuple[str, ...] = ()
    """Choices that Nova acts on and its validator refuses."""

    def __str__(self) -> str:
        if self.kind == "choice":
            return ", ".join(self.choices[:-1]) + " or " * (len(self.choices) > 1) + self.choices[-1]
        if self.kind == "integer":
            least = f" from {self.minimum}" if self.minimum is not None else ""
            return f"a whole number{least}" + (f" to {self.maximum}" if self.maximum is not None else "")
        return self.form or "any text"


TEXT = Value()
BOOLEAN = Value("boolean", form="true or false")
NUMBER = Value("number", form="a number")
INTEGER = Value("integer")
COUNT = Value("integer", minimum=0)
POSITIVE = Value("integer", minimum=1)
EXPRESSION = Value("expression", form="a value, or an operator and its operands")


def choice(*choices: str) -> Value:
    return Value("choice", choices)


class Key(NamedTuple):
    """An extra spec or a key of aggregate metadata. Its releases are given as major versions of Nova."""

    name: str
    """The key, or a template with parts in braces, such as hw:numa_cpus.{n}."""
    value: Value
    description: str
    owner: str = NOVA
    scope: Scope = "flavor"
    first: int = 0
    """This is 0 for a key that is older than Yoga, or is not Nova's."""
    deprecated: int | None = None
    removed: int | None = None
    replacement: str | None = None
    """The key to use in its place."""
    needs: str | None = None
    """Nova reads this key only if that other key is set too."""
    validated: range = ALWAYS
    """The releases whose API has a validator for the key. Give NEVER for a key that Nova does not validate."""
    dead: bool = False
    """Nothing reads it, in any known release."""
    fork: bool = False
    """Only its owner's fork of Nova reads it."""

    @property
    def namespace(self) -> str | None:
        """The part before the first colon, without any group suffix, or None for a key with no colon."""
        return self.name.partition(":")[0].removesuffix("{group}") if ":" in self.name else None

    def validated_in(self, release: Release) -> bool:
        return release.nova in self.validated and release.has(self)

    def matches(self, key: str) -> bool:
        if "{" not in self.name:
            return key == self.name
        if not key.startswith(self.name[: self.name.index("{")]):
            return False
        parts = re.split(r"\{(\w+)\}", self.name)
        pattern = "".join(_PLACEHOLDERS.get(part, ".+") if i % 2 else re.escape(part) for i, part in enumerate(parts))
        return re.fullmatch(pattern, key) is not None
