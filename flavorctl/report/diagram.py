"""Format the diagram of projects, flavors and node classes as a Mermaid flowchart."""

import re

from flavorctl.phrases import count, listing
from flavorctl.render.diagram import Diagram, ProjectBox

_MOST_FLAVORS = 6


def flowchart(diagram: Diagram) -> list[str]:
    project_ids = {box: f"p{number}" for number, box in enumerate(diagram.projects)}
    class_ids = {name: f"c{number}" for number, name in enumerate(diagram.node_classes)}
    lines = [f"{box_id}([{_label(_projects(box))}])" for box, box_id in project_ids.items()]
    for name, (hosts, exclusive, reserved_for) in diagram.node_classes.items():
        details = ([count(hosts, "host")] if hosts else []) + (["exclusive"] if exclusive else [])
        lines.append(f"{class_ids[name]}[[{_label(name, *details)}]]")
        if reserved_for:
            lines.append(f"{project_ids[reserved_for]} -. only .-> {class_ids[name]}")
    for number, (flavors, node_classes, projects) in enumerate(diagram.flavors):
        shown = list(flavors)
        if len(shown) > _MOST_FLAVORS:
            shown[_MOST_FLAVORS - 1 :] = [f"and {len(flavors) - _MOST_FLAVORS + 1} more"]
        lines.append(f"{project_ids[projects]} --> f{number}[{_label(*shown)}]")
        targets = [class_ids[name] for name in node_classes] or [f"any[[{_label('any open host')}]]"]
        lines += [f"f{number} --> {target}" for target in targets]
    return ["flowchart LR", *(f"  {line}" for line in lines)]


def _projects(box: ProjectBox) -> str:
    if isinstance(box, str):
        return "all projects" if box == "all" else "projects managed elsewhere"
    return listing(box) or "admins only"


def _label(*lines: str) -> str:
    """Quote a label. Any character that Mermaid might read as its own syntax, HTML or Markdown becomes an entity."""
    escaped = (re.sub(r"[^A-Za-z0-9 .,@-]", lambda match: f"#{ord(match[0])};", line) for line in lines)
    return '"' + "<br>".join(escaped) + '"'
