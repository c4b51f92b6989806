"""Write gauges in Prometheus's text format, as node_exporter's text file collector reads it."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from flavorctl.report.page import visible


class Sample(NamedTuple):
    metric: str
    """Its name, without the prefix `flavorctl_`."""
    labels: Mapping[str, str]
    value: int


def gauges(descriptions: Mapping[str, str], samples: Iterable[Sample], common_labels: Mapping[str, str]) -> str:
    """The format wants the samples of a metric to stand together. A metric that has none is left out."""
    lines: dict[str, list[str]] = {name: [] for name in descriptions}
    for name, labels, value in samples:
        lines[name].append(f"flavorctl_{name}{{{_labels({**common_labels, **labels})}}} {value}\n")
    return "".join(
        f"# HELP flavorctl_{name} {descriptions[name]}\n# TYPE flavorctl_{name} gauge\n{''.join(own)}"
        for name, own in lines.items()
        if own
    )


def _labels(labels: Mapping[str, str]) -> str:
    escaped = {name: visible(value).replace("\\", "\\\\").replace('"', '\\"') for name, value in labels.items()}
    return ",".join(f'{name}="{value}"' for name, value in escaped.items())
