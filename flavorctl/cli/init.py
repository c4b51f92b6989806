"""flavorctl init"""

import shlex
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import click

from flavorctl.catalog.declared import Catalog
from flavorctl.causes import merged
from flavorctl.cli import options, output
from flavorctl.cli.help_text import CommandWithExamples
from flavorctl.cloud.snapshot import load_snapshot
from flavorctl.errors import InputError
from flavorctl.files import create_files, refuse_existing
from flavorctl.importers.read_back import ROOT_FILE
from flavorctl.importers.settings import cloud_settings
from flavorctl.importers.starter import (
    DEFAULTS,
    WORKLOADS,
    ClassOptions,
    classes_of_cloud,
    make_class_options,
    parse_class_options,
    starter_catalog,
    usual_workload,
)
from flavorctl.lint.run import lint
from flavorctl.model import Cloud
from flavorctl.nova.releases import Release
from flavorctl.nova.settings.nova_conf import read_nova_conf
from flavorctl.phrases import count, listing
from flavorctl.report.adoption import write_list

_EXAMPLE_CLASSES = ("general", "gpu,exclusive")
_QUESTIONS = {
    "count": "How many hosts",
    "vcpus": "CPU threads in each",
    "ram": "Memory in each",
    "disk": "Local disk in each, in GiB",
    "gpus": "GPUs in each",
}


@click.command(
    "init",
    cls=CommandWithExamples,
    examples={
        "Start from the hosts that the cloud has": "flavorctl init first --live --nova-conf nova.conf",
        "Start from hosts that you plan to buy": "flavorctl init planned --class general,count=20,vcpus=96,ram=512GiB",
    },
)
@click.argument("folder", metavar="DIR", type=options.FOLDER)
@click.option(
    "--class",
    "classes",
    metavar="NAME[,FIELD=VALUE...]",
    multiple=True,
    help=f"A node class. Repeatable. Its workload is one of {', '.join(WORKLOADS)}.",
)
@click.option("--exclusive", metavar="NAME", multiple=True, help="Keep other flavors off this class. Repeatable.")
@click.option(
    "--live",
    is_flag=True,
    help="Make the classes from the cloud's hosts, grouped by hardware. GPU classes are exclusive if the "
    "cloud has no flavors yet.",
)
@options.snapshot
@options.nova_conf
@options.release("The cloud's release. Default: the one that its API version shows.")
@options.force
@options.output_format()
@options.cloud
def command(
    folder: Path,
    classes: Sequence[str],
    exclusive: Sequence[str],
    live: bool,
    snapshot: Path | None,
    nova_conf: Sequence[Path],
    release: Release | None,
    force: bool,
    output_format: str,
    cloud_options: options.CloudOptions,
) -> None:
    """Write a first catalog, with flavors sized to fit the hosts.

    With no --class, --live or --snapshot, it asks about your hosts, or writes an example if there is no terminal. It
    never writes to the cloud. --class takes these fields, which default to what is usual for the workload:

    \b
      workload          what the hosts are for; guessed from the class's name
      count, hosts      the number of hosts, or their names, as cmp-[01-20]
      vcpus, ram, disk  one host's CPU threads, memory and local disk
      cpu_ratio         as in nova.conf; the release's ratio by default
      reserved_ram      as in nova.conf; 512MiB by default
      gpus, gpu_units   the cards in a host (4), and the units on a card (1)
      gpu_class         the cards' resource class; VGPU by default
      exclusive         keeps all other flavors off; takes no value
    """
    if bool(classes) + live + bool(snapshot) > 1:
        raise click.UsageError("give only one of --class, --live and --snapshot")
    if not force:
        refuse_existing(folder, [ROOT_FILE])
    conf = read_nova_conf(nova_conf) if nova_conf else None
    cloud = load_snapshot(snapshot) if snapshot else _read(cloud_options) if live else None
    settings = cloud_settings(cloud or Cloud(), conf, release)
    node_classes, notes = (
        classes_of_cloud(cloud, conf, settings.release) if cloud else (_from_flags_or_prompts(classes), [])
    )
    text, catalog = starter_catalog(
        _with_exclusive(node_classes, exclusive), settings, hosts_are_examples=cloud is None
    )
    paths = create_files(folder, {ROOT_FILE: text}, force)
    faults = [found for found in merged(lint(catalog, cloud)) if found.severity != "note"]
    notes += [*settings.notes, *(f"{found.severity} [{found.rule}]: {found.message}" for found in faults)]
    if output_format == "json":
        names = {"node_classes": list(catalog.node_classes), "flavors": list(catalog.flavors)}
        output.show_json({"files": [str(path) for path in paths], **names, "notes": notes})
    else:
        _show(catalog, node_classes, folder, notes)


def _read(cloud_options: options.CloudOptions) -> Cloud:
    from flavorctl.cloud.read import read_cloud

    return read_cloud(cloud_options.connect())


def _from_flags_or_prompts(classes: Sequence[str]) -> list[ClassOptions]:
    if classes or not (sys.stdin and sys.stdin.isatty()):
        return [parse_class_options(text) for text in classes or _EXAMPLE_CLASSES]
    names = _prompt(
        "Kinds of host, such as: general himem gpu",
        "general",
        lambda text: [make_class_options(n, {}) for n in _words(text)],
    )
    return [_prompt_for_class(name) for name in dict.fromkeys(_words(names))]


def _words(text: str) -> list[str]:
    return text.replace(",", " ").split() or [""]


def _prompt(question: str, default: str, check: Callable[[str], object]) -> str:
    """Show the error and ask again, until `check` accepts the answer."""
    while True:
        answer = str(click.prompt(question, default, err=True)).strip()
        try:
            check(answer)
        except InputError as error:
            output.error(error)
        else:
            return answer


def _prompt_for_class(name: str) -> ClassOptions:
    fields: dict[str, str] = {}

    def prompt_for(key: str, question: str, default: str) -> None:
        fields[key] = _prompt(
            f"  {question}", default, lambda answer: make_class_options(name, {**fields, key: answer})
        )

    output.say(f"Node class {name}")
    prompt_for("workload", f"Workload ({', '.join(WORKLOADS)})", usual_workload(name))
    node_class = make_class_options(name, fields)
    for key, default in DEFAULTS[node_class.workload].items():
        prompt_for(key, _QUESTIONS[key], default)
    exclusive = click.confirm("  Keep all other flavors off these hosts", node_class.workload == "gpu", err=True)
    return replace(make_class_options(name, fields), exclusive=exclusive)


def _with_exclusive(node_classes: Sequence[ClassOptions], exclusive: Sequence[str]) -> list[ClassOptions]:
    names = {node_class.name for node_class in node_classes}
    if unknown := set(exclusive) - names:
        raise InputError(
            f"--exclusive names {listing(unknown)}, which is not a node class", f"use {listing(names, 20)}"
        )
    return [
        replace(node_class, exclusive=node_class.exclusive or node_class.name in exclusive)
        for node_class in node_classes
    ]


def _show(catalog: Catalog, node_classes: Sequence[ClassOptions], folder: Path, notes: Sequence[str]) -> None:
    page = output.new_page()
    flavors = Counter(name for flavor in catalog.flavors.values() for name in flavor.node_classes)
    rows = [
        (
            node_class.name + (" (exclusive)" if catalog.node_classes[node_class.name].exclusive else ""),
            node_class.workload,
            str(flavors[node_class.name]),
            " ".join(node_class.hosts),
        )
        for node_class in node_classes
    ]
    page.table(rows, ("node class", "workload", "flavors", "hosts"), right=[2])
    write_list(page, "Notes", notes)
    page.gap()
    page.paragraph((f"Wrote {folder / ROOT_FILE}, with {count(len(catalog.flavors), 'flavor')}.", "bold"))
    page.line(f"Next: read it, then run flavorctl lint {shlex.quote(str(folder))}")
    output.show(page)
