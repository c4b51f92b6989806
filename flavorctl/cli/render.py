"""flavorctl render"""

from pathlib import Path

import click

from flavorctl.catalog.declared import Catalog
from flavorctl.catalog.on_cloud import on_cloud
from flavorctl.causes import merged
from flavorctl.cli import inputs, options, output
from flavorctl.cli.help_text import CommandWithExamples
from flavorctl.cli.saved_hosts import read_saved_hosts
from flavorctl.errors import RefusedError
from flavorctl.lint.run import lint
from flavorctl.render.hypervisor_patches import hypervisor_patches
from flavorctl.render.shell_script import notes_on_globs, script
from flavorctl.report.design import design_document
from flavorctl.report.findings import severity_counts, write_findings

_FORMATS = {"markdown": design_document, "shell": script}
_PATCHES = "hypervisor-patches"


@click.command(
    "render",
    cls=CommandWithExamples,
    examples={
        "Print a design document for review": "flavorctl render catalog",
        "Print the commands that build a catalog on an empty cloud": "flavorctl render catalog --format shell",
    },
)
@options.catalog_path
@click.option(
    "--format", "output_format", type=click.Choice([*_FORMATS, _PATCHES]), default="markdown", help="What to write."
)
@options.snapshot
@options.hypervisors
@click.option(
    "--allow-exclusive",
    is_flag=True,
    help="Write patches that open reserved hosts, even if the catalog does not allow it.",
)
def command(
    path: Path, output_format: str, snapshot: Path | None, hypervisors: Path | None, allow_exclusive: bool
) -> None:
    """Write a catalog as a design document or a shell script.

    The format markdown, which is the default, writes the design document. It has the aggregates, a diagram, the
    commands that build them, the changes that nova.conf needs, advice on weighers, and a test for each flavor.

    The format shell writes only the commands. They need python-openstackclient, osc-placement and a cloud that has
    none of the objects yet. The script stops on a cloud other than cloud.expect. To write unified limits on Yoga, set
    SYSTEM_CLOUD to a system-scoped cloud of clouds.yaml.

    Use hypervisor-patches if the hypervisor operator manages which hosts are in aggregates. It needs --hypervisors, to
    see what else each host has to keep, and takes the projects' ids from --snapshot.
    """
    if (snapshot or hypervisors or allow_exclusive) and output_format != _PATCHES:
        raise click.UsageError(f"--snapshot, --hypervisors and --allow-exclusive go with --format {_PATCHES} only")
    catalog = inputs.readable_catalog(path)
    if errors := [found for found in merged(lint(catalog)) if found.severity == "error"]:
        page = output.new_page(err=True)
        write_findings(page, errors)
        output.show(page, err=True)
        if output_format != "markdown":  # The document may help to fix the errors. The others would change a cloud.
            raise RefusedError(f"{catalog.root} has {severity_counts(errors)}, so nothing was written")
    if output_format == _PATCHES:
        text = _patches(catalog, snapshot, hypervisors, allow_exclusive)
    else:
        text = _FORMATS[output_format](catalog)
    if output_format == "shell":
        output.remarks("warning", list(notes_on_globs(catalog)))
    click.echo(text, nl=False)


def _patches(catalog: Catalog, snapshot: Path | None, hypervisors: Path | None, allow_exclusive: bool) -> str:
    saved = read_saved_hosts(catalog, snapshot, hypervisors)
    if not saved.hypervisors:
        raise RefusedError(
            "a patch replaces a host's whole lists, so without the Hypervisor objects it would remove the aggregates,"
            " traits and allowed projects that the catalog does not name",
            "add --hypervisors FILE, from `kubectl get hypervisors -o yaml`",
        )
    patches = hypervisor_patches(on_cloud(saved.cloud, catalog), saved.cloud, saved.hypervisors, allow_exclusive)
    output.remarks("warning", patches.warnings)
    return patches.text
