from flavorctl.catalog.load import load_catalog
from flavorctl.cloud.snapshot import dump_snapshot
from tests.builders.lint_cases import FILTER, HARDWARE, scheduler
from tests.builders.plans import after_apply, bare_cloud
from tests.driver import errors, flavorctl, lint, write_catalog

ASSERTIONS = "assertions: [{node_class: gpu, only: [ml]}, {project: web, can_boot: small}]\n"


def catalog(folder):
    settings = scheduler(FILTER, enable_isolated_aggregate_filtering="true").replace("{", "{pinning: aggregate, ", 1)
    rest = """
        node_classes:
          general: {hosts: [h1]}
          gpu: {hosts: [h2], exclusive: true}
        flavors:
          small: {vcpus: 1, ram: 512, disk: 1}
          big: {node_class: gpu, vcpus: 1, ram: 512, disk: 1, projects: [ml]}
    """
    return write_catalog(folder, settings, rest, ASSERTIONS)


def migrate_once_applied(path, stage):
    snapshot = path.with_name("cloud.json")
    snapshot.write_text(dump_snapshot(after_apply(load_catalog(path), bare_cloud(("h1", "h2")))))
    return flavorctl("migrate", path, "--to", "traits", "--stage", stage, "--snapshot", snapshot)


def test_both_stages_keep_the_assertions_and_keep_them_true(tmp_path):
    path = catalog(tmp_path)
    for stage in ("expand", "contract"):
        before = path.read_text()
        migrate_once_applied(path, stage)
        assert path.read_text() != before and path.read_text().endswith(ASSERTIONS) and not errors(lint(path))


def test_allow_new_hosts_does_not_get_past_an_assertion(tmp_path):
    rest = f"""
        node_classes:
          general: {{hosts: [h1], metadata: {{hide_hypervisor_id: "true"}}, {HARDWARE}}}
          gpu: {{hosts: [h2], {HARDWARE}}}
        flavors:
          small: {{vcpus: 1, ram: 512, disk: 1, extra_specs: {{hide_hypervisor_id: "true"}}}}
    """
    path = write_catalog(tmp_path, scheduler(FILTER), rest, "assertions: [{node_class: gpu, only: []}]")
    command = ("migrate", path, "--to", "renamed-keys", "--stage")
    flavorctl(*command, "expand")
    before = path.read_text()
    run = flavorctl(*command, "contract", "--allow-new-hosts", status=1)
    assert "would break an assertion" in run.text and "small on h2" in run.text and path.read_text() == before


def test_a_class_that_is_made_from_an_aggregate_leaves_the_assertions_as_they_are(tmp_path):
    assertions = "assertions: [{project: web, can_boot: small, zone: east}]\n"
    rest = """
        aggregates:
          fast: {hosts: [h1], metadata: {ssd: "true"}, availability_zone: east}
        flavors:
          small: {vcpus: 1, ram: 512, disk: 1, extra_specs: {"aggregate_instance_extra_specs:ssd": "true"}}
    """
    path = write_catalog(tmp_path, scheduler(FILTER), rest, assertions)
    flavorctl("migrate", path, "--to", "classes", "--stage", "expand")
    assert "node_classes" in path.read_text() and assertions in path.read_text() and not errors(lint(path))
