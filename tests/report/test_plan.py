"""How a plan reads: what is dangerous, how changes fold, the markers, and the last lines."""

import os
import random
import re
from collections import Counter
from dataclasses import replace

import pytest

from flavorctl.apply.recheck import refuse_unless_allowed
from flavorctl.cli.planning import plan_page
from flavorctl.errors import RefusedError
from flavorctl.hostlist import expand_hosts
from flavorctl.model import Project
from flavorctl.plan.build import list_changes
from flavorctl.plan.changes import AggregateChange, AggregateState
from flavorctl.plan.steps import Grant, SetQuota
from flavorctl.plan.unfinished import Unfinished
from flavorctl.plan.values import Approval, Effect, Guard, Plan, UndoneApply
from flavorctl.report import diff, folding
from flavorctl.report.comment import plan_comment
from flavorctl.report.outcome import step_text, write_how_to_undo
from flavorctl.report.page import Page
from flavorctl.report.plan import plan_json, write_drift, write_plan, write_verdict
from tests.builders.pipeline_runs import approval_lines, pasted, plan_on
from tests.builders.plans import FLAVORS, after_apply, bare_cloud, classes, cloud_of, plan_of, with_server
from tests.driver import LAB_CLOUD, REPOSITORY, catalog_of, flavorctl, write_catalog

NAMES = [f"f{number:02}" for number in range(40)]


def flavors(fields, names=NAMES):
    """`fields` gives the text of a flavor's further fields, from its name."""
    return "flavors:\n" + "".join(f"  {name}: {{ram: 512, disk: 1, vcpus: 1, {fields(name)}}}\n" for name in names)


def specs(**values):
    return "extra_specs: {" + ", ".join(f"'x:{key}': {value}" for key, value in values.items()) + "}"


def planned(folder, before, after, prune=False):
    return plan_of(folder, cloud_of(folder, LAB_CLOUD, *before), LAB_CLOUD, *after, prune=prune)


def text_of(plan, show_all=False):
    return plan_page(plan, [], show_all).text()


def first_section(text):
    return [line.strip() for line in text.partition("\n\n")[0].splitlines()]


def test_text_markdown_and_the_manual_have_the_same_markers(tmp_path):
    manual = (REPOSITORY / "docs/plans.md").read_text()
    documented = {action: marker for marker, action in re.findall(r"`(\S)` (\w+)", manual)}
    assert documented == diff.MARKERS == {"create": "+", "update": "~", "replace": "!", "delete": "-"}
    before = flavors(lambda _: specs(changed=1, removed=1), ["update", "replace", "delete"])
    after = flavors(lambda _: specs(changed=2, added=1), ["update", "replace", "create"])
    after = after.replace("replace: {ram: 512", "replace: {ram: 1024")
    cloud = cloud_of(tmp_path, LAB_CLOUD, before)
    (tmp_path / "old").mkdir()
    write_catalog(tmp_path / "old", LAB_CLOUD, before)
    outputs = [plan_on(tmp_path, cloud, [after], "--prune", "--format", form).out for form in ("text", "markdown")]
    outputs += [flavorctl("diff", tmp_path / "old", tmp_path, "--format", form).out for form in ("text", "markdown")]
    drift = flavorctl("check", tmp_path, "--snapshot", tmp_path / "cloud.json", status=None).out
    for output in (*outputs, drift):
        markers = {name: marker for marker, name in re.findall(r"^(\S) flavor (\w+)", output, re.MULTILINE)}
        assert markers | ({"delete": "-"} if output is drift else {}) == documented  # check prunes nothing
        of_lines = set(re.findall(r"^ *(\S) +x:(changed|added|removed): 1", output, re.MULTILINE))
        assert of_lines == {("~", "changed"), ("+", "added"), ("-", "removed")}


def test_a_small_harmless_plan_has_nothing_but_its_change(tmp_path):
    plan = planned(tmp_path, [flavors(lambda _: "", ["a"])], [flavors(lambda _: specs(k=1), ["a"])])
    assert text_of(replace(plan, catalog="c.yaml")).splitlines() == [
        "~ flavor a",
        "    + x:k: 1",
        "",
        "Plan for an unnamed cloud from c.yaml: 1 to update.",
    ]


def test_one_added_spec_is_one_entry_whatever_the_servers_and_further_changes(tmp_path):
    cloud = cloud_of(tmp_path, LAB_CLOUD, flavors(lambda _: "", "abcd"))
    for name in "abbccc":
        cloud = with_server(cloud, name, "h1")
    after = flavors(lambda name: specs(k=1) + ", description: new" * (name == "b"), "abcd")
    assert first_section(text_of(plan_of(tmp_path, cloud, LAB_CLOUD, after))) == [
        "~ flavors a, b, c, d",
        "+ x:k: 1",
        "6 servers keep the old specs",
        "~ flavor b",
        "+ description: new",
    ]


def test_differing_values_fold_and_the_odd_one_is_named(tmp_path):
    before = flavors(lambda name: specs(k=name[-1]))
    plan = planned(tmp_path, [before], [flavors(lambda name: specs(k=1000 if name == "f17" else 100))])
    assert first_section(text_of(plan)) == [
        "~ 40 flavors: f00, f01, f02 and 37 more",
        "~ x:k: 7 -> 1000 (f17)",
        "~ x:k: 0, 1, 2 or 7 other values -> 100 (39 flavors)",
    ]
    assert text_of(plan, show_all=True).count("~ flavor f") == 40
    plan = planned(tmp_path, [before], [flavors(lambda name: specs(k=name))])
    assert first_section(text_of(plan))[-1] == "~ x:k: 37 other values (37 flavors)"


def test_many_unlike_updates_are_cut_but_not_the_one_behind_a_danger(tmp_path):
    after = flavors(lambda name: specs(**{name: 1}) + ", projects: [ml]" * (name == "f39"))
    text = text_of(planned(tmp_path, [flavors(lambda name: "projects: [ml, hr]" * (name == "f39"))], [after]))
    assert "\n\n~ flavor f39\n" in text and "18 different changes to these not shown" in text


@pytest.mark.parametrize("seed", range(int(os.environ.get("FLAVORCTL_CASES", "10"))))
def test_the_entries_of_a_small_plan_give_each_flavor_exactly_its_own_lines(tmp_path, seed):
    dice, names = random.Random(seed), NAMES[:6]

    def any_specs(_):
        return specs(**{key: dice.choice("12") for key in "abc" if dice.random() < 0.7})

    plan = planned(tmp_path, [flavors(any_specs, names)], [flavors(any_specs, names)])
    shown = [(change.name, line) for entry in folding.entries(plan) for change in entry.changes for line in entry.lines]
    assert sorted(shown) == sorted((change.name, line) for change in plan.changes for line in diff.lines(plan, change))


@pytest.mark.parametrize("seed", range(int(os.environ.get("FLAVORCTL_CASES", "3"))))
def test_the_folded_text_and_markdown_account_for_each_difference_in_the_json(tmp_path, seed):
    dice = random.Random(seed)
    chances = {key: dice.choice((0.05, 0.2, 0.9, 1)) for key in "abc"}

    def any_specs(_):
        return specs(**{key: dice.choice("112") for key, chance in chances.items() if dice.random() < chance})

    names = NAMES[: dice.randint(9, 40)]
    plan = planned(tmp_path, [flavors(any_specs, names)], [flavors(any_specs, names)])
    holders = {}
    for change in plan_json(plan, [])["changes"]:
        for each in change["differences"]:
            marker = "-" if each["new"] is None else "+" if each["old"] is None else "~"
            holders.setdefault((marker, each["key"], each["new"]), {})[change["name"]] = each["old"]
    for text in (text_of(plan), plan_comment(plan, [])):
        counts = Counter()
        for title, body in re.findall(r"(?m)^~ (\S.*)\n((?:(?: +\S|\S  ).*\n)*)", text):
            for marker, key, values, which in re.findall(r"(\S) +(x:\w): ([^(\n]*\w)(?: \((.*)\))?", body):
                old, _, new = (values, "", None) if marker == "-" else values.rpartition(" -> ")
                named, number = re.findall(r"f\d\d", which or title), re.match(r"\d+", which or title)
                for name in named:
                    assert (holders[marker, key, new][name] or "") in old
                counts[marker, key, new] += int(number[0]) if number else len(named)
        assert counts == {line: len(each) for line, each in holders.items()}


def test_a_danger_is_shown_whether_it_is_refused_allowed_or_approved(tmp_path):
    cloud = with_server(cloud_of(tmp_path, LAB_CLOUD, classes(), FLAVORS), "big", "h3")
    after = [classes(), FLAVORS.replace("vcpus: 8", "vcpus: 9")]
    refused = plan_on(tmp_path, cloud, after).out
    assert refused.endswith("\nApply will refuse this without --allow-replace.\n")
    for label, text in (
        ("apply needs --allow-replace", refused),
        ("allowed by --allow-replace", plan_on(tmp_path, cloud, after, "--allow-replace").out),
        ("approved (replace)", plan_on(tmp_path, cloud, [*after, pasted(refused)]).out),
    ):
        assert first_section(text) == [
            "Dangerous",
            "in use: flavor big would be replaced, and is used by 1 server",
            f"{label}: 1 flavor must be replaced: big",
        ]
        assert "Dangerous (see the top): something in use, a replace." in text.splitlines()[-4:]


@pytest.mark.parametrize("pinning", ["traits", "aggregate"])
@pytest.mark.parametrize(
    ("old", "new", "sentence"),
    [
        ("exclusive: true", "exclusive: false", "h[3-4] would no longer be reserved by the class gpu"),
        ("projects: [ml]", "projects: []", "h[3-4] would no longer be reserved by the class gpu"),
        ("projects: [ml]", "projects: [ml, hr]", "hr gains the reserved class gpu"),
    ],
)
def test_hosts_that_are_opened_on_purpose_trip_no_guard_and_are_dangerous(tmp_path, pinning, old, new, sentence):
    more = FLAVORS + "      any: {vcpus: 1, ram: 512}"
    plan = planned(tmp_path, *([classes(more=f"pinning: {pinning}, {each}"), more] for each in (old, new)))
    assert not plan.guards and f"hosts opened: {sentence}" in first_section(text_of(plan))


def test_a_plain_aggregate_that_admits_a_further_project_is_opened(tmp_path):
    own = "aggregates: {own: {hosts: [h1], metadata: {filter_tenant_id: '%s'}}}"
    text = text_of(planned(tmp_path, [classes(), FLAVORS, own % "ml"], [classes(), FLAVORS, own % "ml,hr"]))
    assert "hosts opened: h1, reserved by the aggregate own, would be open to hr" in first_section(text)


def test_an_opening_that_a_guard_names_is_said_once(tmp_path):
    text = text_of(planned(tmp_path, [classes(more="exclusive: true"), FLAVORS], [classes(), FLAVORS]))
    assert text.count("h[3-4] would no longer be") == 1


def test_a_grant_on_open_hosts_and_a_host_that_moves_are_not_dangerous(tmp_path):
    before = [classes(), flavors(lambda _: "node_class: gpu, projects: [ml]", "a")]
    after = [classes("h1, h2, h3", "h4"), flavors(lambda _: "node_class: gpu, projects: [ml, hr]", "a")]
    assert "Dangerous" not in text_of(planned(tmp_path, before, after))


def test_a_delete_is_dangerous_unless_it_is_known_that_no_server_uses_the_flavor(tmp_path):
    cloud, after = cloud_of(tmp_path, LAB_CLOUD, flavors(lambda _: "")), flavors(lambda _: "", NAMES[1:])
    assert "Dangerous" not in text_of(plan_of(tmp_path, cloud, LAB_CLOUD, after, prune=True))
    text = text_of(plan_of(tmp_path, replace(cloud, servers=None), LAB_CLOUD, after, prune=True))
    assert first_section(text)[1] == "may be in use: flavor f00 would be deleted, and the snapshot has no servers"


def test_a_last_host_that_is_lost_without_a_guard_is_dangerous():
    plan = Plan("", "", "", placement=(Effect("a", lost=("h1",), hosts_before=1, hosts_after=0),))
    assert first_section(text_of(plan)) == ["Dangerous", "no host left: flavor a would be left with no host"]


def test_scattered_hosts_are_counted_and_all_names_them():
    effect, plan = Effect("a", tuple(f"h{number:03}" for number in range(0, 100, 2)), (), 1, 51), Plan("", "", "")
    assert diff.effect_text(plan, effect) == "gains 50 hosts (h000, h002, h004 and 47 more)"
    assert diff.effect_text(plan, effect, show_all=True).endswith("096,098]")


def test_an_aggregates_scattered_hosts_fit_the_page_and_none_is_lost():
    hosts = [f"node-{number:04}" for number in range(0, 200, 2)]
    state = AggregateState(availability_zone=None, metadata={}, hosts=tuple(hosts), placement_faults={})
    change = AggregateChange(action="create", name="a", before=None, after=state)
    write_plan(page := Page(80), Plan("", "", "", changes=(change,)))
    assert max(map(len, page.text().splitlines())) <= 80
    assert [host for text in re.findall(r"node-\[.*?]", page.text()) for host in expand_hosts(text)] == hosts


def test_a_new_flavor_whose_hosts_are_disabled_names_them(tmp_path):
    cloud = cloud_of(tmp_path, LAB_CLOUD, classes())
    cloud = replace(cloud, nodes=tuple(replace(node, enabled=node.host not in ("h3", "h4")) for node in cloud.nodes))
    plan = plan_of(tmp_path, cloud, LAB_CLOUD, classes(), flavors(lambda _: "node_class: gpu", "a"))
    assert "new, only on h[3-4], which are disabled or down" in text_of(plan)


def test_flavors_that_an_error_explains_are_not_listed_again(tmp_path):
    cloud = cloud_of(tmp_path, LAB_CLOUD, flavors(lambda _: "projects: [ml]"))
    after = [flavors(lambda _: "projects: [ml], extra_specs: {'trait:HW_CPU_X86_SGX': required}")]
    for form in ("text", "markdown"):
        text = plan_on(tmp_path, cloud, after, "--format", form, status=1).out
        assert "[no-host]" in text and "continued" not in text and "Access" not in text
    assert "the 40 flavors are" in plan_on(tmp_path, cloud, after, "--allow-no-host").out


def test_hundreds_of_guards_make_a_short_ending_and_a_short_refusal():
    stranding = (Guard("--allow-stranding", f"{number} servers {'would be stranded ' * 9}") for number in range(3))
    pruned = (Guard("--allow-in-use", f"aggregate {number} would be pruned") for number in range(300))
    plan = Plan("", "", "", guards=(*stranding, *pruned, Guard("--allow-replace", "1 flavor must be replaced: a")))
    write_verdict(page := Page(50), plan, write_plan(page, plan))
    ending = " ".join(" ".join(page.text().splitlines()[-21:]).split()).partition("(see the top)")[2]
    assert re.search("0 servers .* aggregate 0 .* and 299 more .* replaced: a 1 more at the top$", ending)
    with pytest.raises(RefusedError, match=r"^nothing was applied, because a guard stops this plan$") as refusal:
        refuse_unless_allowed(plan)
    assert refusal.value.fix.endswith("add --allow-stranding --allow-in-use --allow-replace")


def test_many_dangers_all_start_on_the_first_screen_and_no_name_is_cut(tmp_path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    pruned, hostless, revoked = ([f"{group}-{name}" for name in NAMES] for group in ("pruned", "hostless", "revoked"))
    cloud = replace(bare_cloud(), projects={f"of-{name}": Project(f"of-{name}", f"of-{name}") for name in revoked})
    before = flavors(lambda name: f"projects: [of-{name}]" * (name in revoked), [*pruned, *hostless, *revoked])
    cloud = after_apply(catalog_of(tmp_path, LAB_CLOUD, before), cloud)
    for name in pruned:
        cloud = with_server(cloud, name, "h1")
    no_host = "extra_specs: {'trait:HW_CPU_X86_SGX': required}"
    after = flavors(lambda name: no_host if name in hostless else "retired: true", [*hostless, *revoked])
    plan = plan_of(tmp_path, cloud, LAB_CLOUD, after, prune=True)
    text = text_of(plan)
    labels = [line.partition(":")[0] for line in first_section(text) if re.match("apply|lost", line)]
    assert labels == ["apply needs --allow-no-host", "apply needs --allow-in-use", "lost access"]
    assert len(first_section(text)) < 12
    for dangers in (text.partition("\n- 40 flavors")[0], plan_comment(plan, []).partition("### Placement")[0]):
        assert set(re.findall(r"[\w-]+", dangers)) >= {*pruned, *hostless, *revoked, *cloud.projects}
    assert not approval_lines(text) and "--all prints the 40 approvals" in text
    assert len(approval_lines(text_of(plan, show_all=True))) == 80


def test_a_strangers_text_in_a_danger_stays_inside_code():
    nasty = "@all ``` <img src=x> " * 40
    guard = Guard("--allow-gap", nasty, nasty, (nasty,) * 6, approved=(Approval("gap", nasty, "0", nasty),))
    comment = plan_comment(Plan("", "", "", guards=(guard,)), [])
    assert "continued" in comment and "@all" not in re.sub(r"(?s)````.*?````", "", comment)


def test_drift_opens_with_a_grant_that_apply_would_revoke(tmp_path):
    cloud = cloud_of(tmp_path, flavors(lambda _: "projects: [ml, hr]", "a"))
    catalog, page = catalog_of(tmp_path, flavors(lambda _: "projects: [ml]", "a")), Page()
    write_drift(page, list_changes(catalog, cloud, Unfinished(), lambda cloud, _: cloud)[0], [], False)
    assert first_section(page.text()) == ["Dangerous", "lost access: hr loses the flavor a"]


def test_diff_sums_up_what_it_assumes_in_one_note(tmp_path):
    for name, parts in (("old", [classes("h1")]), ("new", [classes(), flavors(lambda _: "projects: [ml]", "a")])):
        (tmp_path / name).mkdir()
        write_catalog(tmp_path / name, LAB_CLOUD, *parts)
    arguments = ("diff", tmp_path / "old", tmp_path / "new")
    assert flavorctl(*arguments).out.count("\nnote: ") == 1
    assert flavorctl(*arguments, "--all").out.count("\nnote: ") == 4
    assert len(flavorctl(*arguments, "--format", "json").json["notes"]) == 4


def test_hundreds_of_notes_that_are_alike_hide_no_other():
    alike = (f"the approval for flavor {name} matches nothing in this plan, and can be removed" for name in NAMES)
    shown = diff.notes(Plan("", "", "", notes=(*alike, "another")))
    assert shown[5:] == ["35 more such notes not shown: --all shows them", "another"]


@pytest.mark.parametrize(
    ("width", "lines"),
    [
        (None, ["Plan for One at https://keystone.example.org/v3 from regions/one/catalog.yaml: no changes."]),
        (80, ["Plan for One at https://keystone.example.org/v3 from regions/one/catalog.yaml:", "  no changes."]),
        (60, ["Plan for One at https://keystone.example.org/v3", "from regions/one/catalog.yaml:", "  no changes."]),
    ],
)
def test_the_verdict_is_never_split(width, lines):
    page = Page(width)
    write_verdict(page, Plan("https://keystone.example.org/v3", "One", "", catalog="regions/one/catalog.yaml"), [])
    assert page.text().splitlines() == lines


def test_after_an_undo_the_catalog_is_named_once():
    page = Page()
    write_how_to_undo(page, Plan("", "", "", catalog="catalog.yaml", undoes=UndoneApply("record.json")), None)
    assert page.text().startswith("If catalog.yaml still holds the change")


def test_a_step_names_its_project_where_the_name_is_known():
    plan = Plan("", "", "", project_names={"12ab": "ml"})
    steps = (Grant("big", "12ab"), Grant("big", "34cd"), SetQuota("12ab", {"cores": 1}))
    expected = ["flavor big: grant ml", "flavor big: grant 34cd", "quota ml: set quota cores"]
    assert [step_text(plan, step) for step in steps] == expected


@pytest.mark.parametrize("width", range(20, 70, 7))
def test_no_line_breaks_inside_backticks(width):
    command = "`flavorctl import --into my catalog --flavor m1.large`"
    text, page = f"to keep it, edit the catalog or run {command}, and mind a lone ` in the rest of it", Page(width)
    page.paragraph(text, "note: ")
    assert command in page.text() and page.text().split() == ["note:", *text.split()]
    assert all(len(line) <= width for line in page.text().splitlines() if command not in line)
