"""flavorctl capacity"""

from pathlib import Path

import click

from flavorctl.cli import inputs, options, output, sources
from flavorctl.report.capacity import capacity_json, write_capacity
from flavorctl.simulate.capacity import class_capacities, needs_servers


@click.command("capacity")
@options.catalog_path
@options.show_all
@options.output_format()
@sources.source_options
def command(path: Path, show_all: bool, output_format: str, source: sources.HostSource) -> None:
    """Count how many more of each flavor fit, and check headroom.

    Exits with 1 if a node class has less free than its `headroom`. Without --live or --snapshot, the catalog's
    declared hosts are used, and treated as empty.
    """
    catalog = inputs.readable_catalog(path)
    judged = sources.catalog_on_hosts(catalog, source, usage=True, servers=needs_servers(catalog))
    classes, with_usage = class_capacities(judged.catalog, judged.cloud), judged.existing is not None
    if output_format == "json":
        output.show_json(capacity_json(classes, with_usage))
    else:
        page = output.new_page()
        page.paragraph(
            (f"Capacity on {judged.source_description}{'' if with_usage else ', which counts as empty'}", "bold")
        )
        write_capacity(page, classes, with_usage, show_all)
        output.show(page)
    click.get_current_context().exit(int(any(each.headroom_status == "broken" for each in classes)))
