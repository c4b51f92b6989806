"""Run the command line with `python -m flavorctl`."""

from flavorctl.cli.main import main

main(prog_name="flavorctl")
