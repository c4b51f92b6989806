"""Projects, flavors and node classes as a Mermaid flowchart."""

import re

from flavorctl.catalog.declared import Catalog, ProjectRef
from flavorctl.phrases import count, listing


def _label(*lines: str) -> str:
    """Anything that Mermaid, or the HTML and Markdown that it reads in labels, might act on becomes an entity."""
    return '"' + "<br>".join(re.sub(r"[^A-Za-z0-9 .,@-]", lambda m: f"#{ord(m[0])};", line) for line in lines) + '"'


def flowchart(catalog: Catalog) -> list[str]:
    """Flavors with the same classes and projects share a box, so that a large catalog still makes a small picture."""
    boxes: dict[tuple[tuple[str, ...], tuple[str, ...] | None], list[str]] = {}
    for declared in catalog.flavors.values():
        if not declared.retired:
            users = None if declared.flavor.public else _labels(declared.projects)
            if users is not None and not declared.manage_projects:
                users = ("projects managed elsewhere",)
            boxes.setdefault((declared.node_classes, users), []).append(declared.name)
    pinned = {name: _labels(catalog.aggregates[c.aggregate].projects) for name, c in catalog.node_classes.items()}
    groups = dict.fromkeys([*(users for _, users in boxes), *filter(None, pinned.values())])
    project_ids = {users: f"p{n}" for n, users in enumerate(groups)}
    class_ids = {name: f"c{n}" for n, name in enumerate(catalog.node_classes)}
    lines = [
        f"{node}([{_label('all projects' if users is None else listing(users) or 'admins only')}])"
        for users, node in project_ids.items()
    ]
    for name, node_class in catalog.node_classes.items():
        hosts = catalog.aggregates[node_class.aggregate].hosts
        facts = ([count(len(hosts), "host")] if hosts else []) + ["exclusive"] * node_class.exclusive
        lines.append(f"{class_ids[name]}[[{_label(name, *facts)}]]")
        if pinned[name]:
            lines.append(f"{project_ids[pinned[name]]} -. only .-> {class_ids[name]}")
    for number, ((classes, users), flavors) in enumerate(boxes.items()):
        shown = flavors if len(flavors) <= 6 else [*flavors[:5], f"and {len(flavors) - 5} more"]
        lines.append(f"{project_ids[users]} --> f{number}[{_label(*shown)}]")
        targets = [class_ids[name] for name in classes] or [f"any[[{_label('any open host')}]]"]
        lines += [f"f{number} --> {target}" for target in targets]
    return ["flowchart LR", *(f"  {line}" for line in lines)]


def _labels(projects: tuple[ProjectRef, ...]) -> tuple[str, ...]:
    return tuple(sorted({project.label for project in projects}))
