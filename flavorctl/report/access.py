"""Show who can land where, for a terminal or as Markdown. Projects with the same ways in share an entry."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from flavorctl.hostlist import compress_hosts
from flavorctl.nova.scheduler.tenants import ProjectSet
from flavorctl.phrases import count, listing
from flavorctl.report import markdown
from flavorctl.report.page import SEVERITY_STYLES, Page
from flavorctl.simulate.access_answer import AccessAnswer, How, RequestOptions, how_of, options_of

_MOST_GROUPS = 10
_MOST_ENTRIES = 6
_MOST_NAMES = 6
_LONGEST_HOST_LIST = 60
_ORDER: tuple[How, ...] = ("public", "grant", "image")


class AccessHeadings(NamedTuple):
    title: str
    notes: Sequence[str]
    about_one_project: bool
    about_some_hosts: bool


class _FlavorsOnHosts(NamedTuple):
    """Flavors that take the same projects to the same hosts in the same way."""

    how: How
    outside_catalog: bool
    options: RequestOptions | None
    """None if the flavors need different images."""
    hosts: frozenset[str]
    undecided: frozenset[str]
    flavors: Collection[str] = ()
    hosts_differ: bool = False
    """Each flavor reaches only some of the hosts."""


def write_access(page: Page, answer: AccessAnswer, headings: AccessHeadings, show_all: bool) -> None:
    def names(texts: Collection[str]) -> str:
        return listing(texts, len(texts) if show_all or len(texts) == _MOST_NAMES + 1 else _MOST_NAMES)

    page.paragraph((headings.title, "bold"))
    groups = _entries_by_projects(answer)
    shown = list(groups)[: None if show_all else _MOST_GROUPS]
    for projects in shown:
        page.gap()
        if not headings.about_one_project:
            page.paragraph((_who(answer, projects, names), "bold"), hang=4)
        entries = groups[projects]
        for entry in (
            entries if show_all or len(entries) <= _MOST_ENTRIES * (3 if len(groups) == 1 else 1) else _folded(entries)
        ):
            outside = " (not in the catalog)" * entry.outside_catalog
            where = _where(answer, entry, show_all, with_classes=not headings.about_some_hosts)
            text = ", ".join([f"{names(entry.flavors)}{outside} {where}", *_conditions(entry.options, str)])
            page.paragraph(text, (entry.how.ljust(8), "yellow" if entry.how == "image" else "cyan"), indent=2)
    _write_what_is_cut(page, len(groups) - len(shown))
    if without_quota := _flavors_without_quota(answer):
        page.heading("Useless, because the quota holds not even one such server")
        for flavors, projects in without_quota[: None if show_all else _MOST_GROUPS]:
            page.paragraph(f"{_who(answer, projects, names)}: {names(flavors)}", "- ", indent=2)
        _write_what_is_cut(page, 0 if show_all else len(without_quota) - _MOST_GROUPS)
    page.gap()
    for note in headings.notes:
        page.paragraph(note, ("note: ", SEVERITY_STYLES["note"]), hang=2)
    page.paragraph((_summary(answer, headings, names), "bold"))


def _write_what_is_cut(page: Page, groups: int) -> None:
    if groups > 0:
        page.gap()
        page.paragraph((f"{count(groups, 'more group')} of projects not shown: use --all or --project", "dim"))


def access_markdown(answer: AccessAnswer, headings: AccessHeadings) -> str:
    """Nothing is cut short."""

    def names(texts: Collection[str]) -> str:
        return ", ".join(map(markdown.code, sorted(texts)))

    def cells(entry: _FlavorsOnHosts) -> list[str]:
        remarks = ["not in the catalog"] * entry.outside_catalog + list(_conditions(entry.options, markdown.code))
        hosts = [names(compress_hosts(entry.hosts - entry.undecided))] if entry.hosts != entry.undecided else []
        hosts += [f"perhaps {names(compress_hosts(entry.undecided))}"] if entry.undecided else []
        return [names(entry.flavors), entry.how, "; ".join(hosts), "; ".join(remarks)]

    parts = [f"# {markdown.text(headings.title)}\n", _summary(answer, headings, names) + "\n"]
    rows = [
        [who, *cells(entry)]
        for projects, entries in _entries_by_projects(answer).items()
        for who in [_who(answer, projects, names)]
        for entry in entries
    ]
    if rows:
        parts.append(markdown.table(["Projects", "Flavors", "How", "Hosts", "Remarks"], rows))
    if without_quota := _flavors_without_quota(answer):
        parts.append("These are useless, because the quota holds not even one such server.\n")
        rows = [[_who(answer, projects, names), names(flavors)] for flavors, projects in without_quota]
        parts.append(markdown.table(["Projects", "Flavors"], rows))
    parts.append("".join(f"- Note: {markdown.text(note)}\n" for note in headings.notes))
    return "\n".join(parts)


def _entries_by_projects(answer: AccessAnswer) -> dict[ProjectSet, list[_FlavorsOnHosts]]:
    """What an operator least expects comes first: ways for every project, then flavors outside the catalog."""
    flavors = defaultdict[ProjectSet, dict[_FlavorsOnHosts, list[str]]](dict)
    for way in answer.ways:
        options, outside = options_of(way), answer.in_catalog(way.flavor) is False
        entry = _FlavorsOnHosts(how_of(way.flavor, options), outside, options, way.hosts, way.undecided)
        flavors[way.projects].setdefault(entry, []).append(way.flavor.name)

    def rank(projects: ProjectSet) -> tuple[bool, bool, int, list[str]]:
        has_outside_flavor = any(entry.outside_catalog for entry in flavors[projects])
        labels = [] if None in projects else sorted(map(answer.label, projects))
        return None not in projects, not has_outside_flavor, -len(projects), labels

    return {
        projects: sorted(
            (entry._replace(flavors=names) for entry, names in flavors[projects].items()),
            key=lambda entry: (_ORDER.index(entry.how), entry.outside_catalog),
        )
        for projects in sorted(flavors, key=rank)
    }


def _folded(entries: Iterable[_FlavorsOnHosts]) -> Iterator[_FlavorsOnHosts]:
    """Join the entries that differ only in their hosts or their image's properties."""
    alike = defaultdict[tuple[How, bool, bool], list[_FlavorsOnHosts]](list)
    for entry in entries:
        needs_only_a_volume = entry.options == RequestOptions(volume_backed=True)
        alike[entry.how, entry.outside_catalog, needs_only_a_volume].append(entry)
    for (how, outside, _), group in alike.items():
        hosts = frozenset[str]().union(*(entry.hosts for entry in group))
        undecided = hosts.difference(*(entry.hosts - entry.undecided for entry in group))
        options = group[0].options if len({entry.options for entry in group}) == 1 else None
        flavors = {name for entry in group for name in entry.flavors}
        yield _FlavorsOnHosts(how, outside, options, hosts, undecided, flavors, any(e.hosts != hosts for e in group))


def _who(answer: AccessAnswer, projects: ProjectSet, names: Callable[[Collection[str]], str]) -> str:
    if None not in projects:
        return names([answer.label(project) for project in projects])
    others = [answer.label(project) for project in answer.access.every_project - projects]
    return f"Every project but {names(others)}" if others else "Every project"


def _where(answer: AccessAnswer, entry: _FlavorsOnHosts, show_all: bool, with_classes: bool) -> str:
    def name(hosts: frozenset[str]) -> str:
        ranges = ", ".join(compress_hosts(hosts))
        text = ranges if show_all or len(hosts) == 1 or len(ranges) <= _LONGEST_HOST_LIST else count(len(hosts), "host")
        classes = [each for each, members in answer.hosts_by_class.items() if not members.isdisjoint(hosts)]
        text += f" ({listing(classes, len(classes) if show_all else 3)})" if classes and with_classes else ""
        return f"on some of {text}" if entry.hosts_differ and len(hosts) > 1 else f"on {text}"

    certain = entry.hosts - entry.undecided
    parts = [name(certain)] if certain else []
    return ", and ".join([*parts, f"perhaps {name(entry.undecided)}"] if entry.undecided else parts)


def _conditions(options: RequestOptions | None, quote: Callable[[str], str]) -> Iterator[str]:
    if options is None:
        yield "with images that differ by host or flavor"
        return
    if options.image_properties:
        properties = (quote(f"{name}={value}") for name, value in options.image_properties)
        yield f"with an image that has {' and '.join(properties)}"
    if options.volume_backed:
        yield "from a volume"


def _flavors_without_quota(answer: AccessAnswer) -> list[tuple[Sequence[str], ProjectSet]]:
    """Projects that lack the quota for the same flavors share an entry."""
    flavors = defaultdict[str | None, list[str]](list)
    for flavor, projects in answer.without_quota().items():
        for project in projects:
            flavors[project].append(flavor)
    alike = defaultdict[tuple[str, ...], set[str | None]](set)
    for project, names in flavors.items():
        alike[tuple(names)].add(project)
    return [(names, frozenset(alike[names])) for names in sorted(alike, key=lambda names: (-len(alike[names]), names))]


def _summary(answer: AccessAnswer, headings: AccessHeadings, names: Callable[[Collection[str]], str]) -> str:
    there = " there" * headings.about_some_hosts
    certain = [way for way in answer.ways if len(way.undecided) < len(way.hosts)]
    if headings.about_one_project or not there:
        sure, possible = ({way.flavor.name for way in ways} for ways in (certain, answer.ways))
        who = "The project" if headings.about_one_project else "Members"
        more = f", and perhaps {len(possible - sure):,}{' more' if sure else ''}" if possible - sure else ""
        return f"{who} can boot {count(len(sure), 'flavor') if sure else 'no flavor'}{there}{more}."
    let_in, may_be = (frozenset[str | None]().union(*{way.projects for way in ways}) for ways in (certain, answer.ways))
    if None in let_in:
        sentence = f"{_who(answer, let_in, names)} can land there."
    elif let_in:
        sentence = f"{count(len(let_in), 'project')} can land there: {_who(answer, let_in, names)}."
    else:
        sentence = "No project is known to land there." if may_be else "No project can land there."
    if others := may_be - let_in:
        who = "other projects" if None in others else _who(answer, others, names)
        sentence += f" It is not ruled out that {who if let_in else 'some'} can."
    return sentence
