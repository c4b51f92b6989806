"""Apply hard plans to the lab, and ask the real scheduler after every write."""

from tests.driver import LAB_CLOUD, converge, flavorctl, write_catalog

FLAVORS = """
    flavors:
      any: {vcpus: 1, ram: 512, disk: 1}
      plain: {node_class: general, vcpus: 1, ram: 512, disk: 1}
      special: {node_class: %s, vcpus: 1, ram: 512, disk: 1}
"""


def catalog(folder, pinning, general, special, name="gpu"):
    classes = f"node_classes: {{general: {{hosts: [{general}]}}, {name}: {{hosts: [{special}], exclusive: true}}}}"
    return write_catalog(folder, f"{LAB_CLOUD}  pinning: {pinning}", classes, FLAVORS % name)


def watched_apply(lab, proxy, path, *flags):
    """Return the hosts of each flavor and the members of each aggregate, as they are after each write."""
    states, names = [], ("any", "plain", "special")

    def record_state():
        answers = lab.accepted_hosts_batch([{"flavor": name} for name in names])
        members = {name: set(aggregate["hosts"]) for name, aggregate in lab.aggregates().items()}
        states.append((dict(zip(names, map(set, answers), strict=True)), members))

    proxy.clear()
    for number in range(1, 60):
        proxy.after_write(number, record_state)
    converge(path, "--concurrency", "1", *flags)
    assert len(states) == len(proxy.writes()) > 5
    return states


def test_hosts_are_exchanged_while_the_class_turns_to_traits_and_isolation(lab, proxy, tmp_path):
    flavorctl("apply", catalog(tmp_path, "aggregate", "gen-01, gen-02", "gpu-01, gpu-02"), "--yes")
    states = watched_apply(lab, proxy, catalog(tmp_path, "traits", "gen-01, gpu-01", "gen-02, gpu-02"))
    for hosts, members in states:
        assert all(hosts.values()), hosts
        assert not (hosts["any"] | hosts["plain"]) & members["gpu"], (hosts, members)
    assert states[-1][0]["special"] == {"gen-02", "gpu-02"}


def test_an_exclusive_class_targeted_by_aggregate_is_renamed(lab, proxy, tmp_path):
    flavorctl("apply", catalog(tmp_path, "aggregate", "gen-01", "gpu-01"), "--yes")
    states = watched_apply(lab, proxy, catalog(tmp_path, "aggregate", "gen-01", "gpu-01", "accel"), "--prune")
    expected = {"any": {"gen-01"}, "plain": {"gen-01"}, "special": {"gpu-01"}}
    assert [hosts for hosts, _ in states] == [expected] * len(states)
    assert lab.aggregates().keys() == {"general", "accel"}


def test_flavors_swap_ids_while_aggregates_that_share_a_host_change_zone(lab, tmp_path):
    def both(zone, x, y):
        rack = f"{{hosts: [gen-01], availability_zone: {zone}}}"
        flavors = (
            f"{{x: {{id: {x}, vcpus: 1, ram: 512, disk: 1, projects: [web]}}, y: {{id: {y}, vcpus: 1, ram: 512}}}}"
        )
        return write_catalog(tmp_path, f"aggregates: {{row: {rack}, rack: {rack}}}", f"flavors: {flavors}")

    flavorctl("apply", both("az1", "one", "two"), "--yes")
    run = converge(both("az2", "two", "one"), "--allow-replace")
    assert "replacing flavor x;" in run.err
    assert {name: flavor["id"] for name, flavor in lab.flavors().items()} == {"x": "two", "y": "one"}
    assert lab.flavor_access("x") == {lab.project_id("web")}
    assert [(a["availability_zone"], a["hosts"]) for a in lab.aggregates().values()] == [("az2", ["gen-01"])] * 2


def reach_by_project(lab, names):
    """Return each flavor, project and host for which the real scheduler and the access lists allow a boot."""
    ids, flavors = {project: lab.project_id(project) for project in ("web", "analytics", "finance")}, lab.flavors()
    users = {n: ids.values() if flavors[n]["os-flavor-access:is_public"] else lab.flavor_access(n) for n in names}
    questions = [(name, project) for name in names for project in ids if ids[project] in users[name]]
    answers = lab.accepted_hosts_batch([{"flavor": name, "project_id": ids[project]} for name, project in questions])
    return {(*question, host) for question, hosts in zip(questions, answers, strict=True) for host in hosts}


def assert_stays_within_both_ends(lab, proxy, path, names):
    states = [reach_by_project(lab, names)]
    proxy.clear()
    for number in range(1, 40):
        proxy.after_write(number, lambda: states.append(reach_by_project(lab, names)))
    converge(path, "--concurrency", "1")
    assert states[0] != states[-1]
    assert set().union(*states) == states[0] | states[-1]
    return states


def test_flavors_change_class_and_reach_only_their_old_or_their_new_hosts(lab, proxy, tmp_path):
    def both(single, several, mixed, project):
        size = "vcpus: 1, ram: 512, disk: 1"
        text = f"""
            node_classes:
              a: {{hosts: [gen-01]}}
              b: {{hosts: [gen-02]}}
              c: {{hosts: [gen-03], pinning: aggregate}}
            flavors:
              single: {{node_class: {single}, {size}}}
              several: {{node_class: [{several}], {size}}}
              mixed: {{node_class: {mixed}, {size}}}
              private: {{node_class: {single}, projects: [{project}], {size}}}
        """
        return write_catalog(tmp_path, LAB_CLOUD, text)

    flavorctl("apply", both("a", "a, b", "c", "web"), "--yes")
    names = ("single", "several", "mixed", "private")
    for state in assert_stays_within_both_ends(lab, proxy, both("b", "b, c", "a", "analytics"), names):
        assert {name for name, _, _ in state} >= {"single", "several", "mixed"}


def test_a_host_moves_between_project_only_classes_and_is_never_open(lab, proxy, tmp_path):
    def both(general, special):
        classes = f"""
            node_classes:
              general: {{hosts: [{general}], projects: [web]}}
              other: {{hosts: [{special}], projects: [analytics]}}
        """
        return write_catalog(tmp_path, LAB_CLOUD, classes, FLAVORS % "other")

    flavorctl("apply", both("gen-01, gen-02", "gen-03"), "--yes")
    states = assert_stays_within_both_ends(lab, proxy, both("gen-01", "gen-02, gen-03"), ("any", "plain", "special"))
    assert ("special", "analytics", "gen-02") in states[-1]


def test_a_swap_with_no_safe_order_is_refused_until_the_gap_is_allowed(lab, tmp_path):
    flavorctl("apply", catalog(tmp_path, "aggregate", "gen-01", "gen-02"), "--yes")
    swapped = catalog(tmp_path, "aggregate", "gen-02", "gen-01")
    assert "--allow-gap" in flavorctl("apply", swapped, "--yes", status=1).err
    assert lab.aggregates()["gpu"]["hosts"] == ["gen-02"]
    converge(swapped, "--allow-gap")
    assert lab.accepted_hosts("special") == ["gen-01"]
