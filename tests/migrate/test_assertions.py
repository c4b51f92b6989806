from tests.builders.lint_cases import FILTER, HARDWARE, scheduler
from tests.driver import errors, flavorctl, lint, write_catalog

ASSERTIONS = "assertions: [{node_class: gpu, only: [ml]}, {project: web, can_boot: small}]\n"


def test_both_stages_keep_the_assertions_and_keep_them_true(tmp_path):
    settings = scheduler(FILTER, enable_isolated_aggregate_filtering="true").replace("{", "{pinning: aggregate, ", 1)
    catalog = f"""
        node_classes:
          general: {{hosts: [h1], {HARDWARE}}}
          gpu: {{hosts: [h2], exclusive: true, {HARDWARE}}}
        flavors:
          small: {{vcpus: 1, ram: 512, disk: 1}}
          big: {{node_class: gpu, vcpus: 1, ram: 512, disk: 1, projects: [ml]}}
    """
    path = write_catalog(tmp_path, settings, catalog, ASSERTIONS)
    for stage in ("expand", "contract"):
        before = path.read_text()
        flavorctl("migrate", path, "--to", "traits", "--stage", stage)
        assert path.read_text() != before and path.read_text().endswith(ASSERTIONS) and not errors(lint(path))
