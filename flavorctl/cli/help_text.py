"""The examples at the end of a command's help."""


def examples(commands: dict[str, str]) -> str:
    """Return a click epilog that shows each command line under what it is for.

    click wraps no paragraph that starts with a backspace, so the lines can be pasted as they are.
    """
    return "\n\n".join(["Examples:", *(f"\b\n  # {purpose}\n  {line}" for purpose, line in commands.items())])
