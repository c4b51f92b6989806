"""flavorctl completion"""

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

from flavorctl.cli.help_text import CommandWithExamples

_SHELLS = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}


@click.command(
    "completion",
    cls=CommandWithExamples,
    examples={"Turn completion on in this bash": 'eval "$(flavorctl completion bash)"'},
)
@click.argument("shell", type=click.Choice(list(_SHELLS)))
def command(shell: str) -> None:
    """Print the script that completes commands in a shell.

    Load it from your shell's start-up file:

    \b
      ~/.bashrc                    eval "$(flavorctl completion bash)"
      ~/.zshrc, after compinit     eval "$(flavorctl completion zsh)"
      ~/.config/fish/config.fish   flavorctl completion fish | source
    """
    root = click.get_current_context().find_root().command
    click.echo(_SHELLS[shell](root, {}, "flavorctl", "_FLAVORCTL_COMPLETE").source())
