"""The example pipelines' own scripts, run against the lab."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.builders.pipeline_runs import pasted
from tests.builders.repositories import commit, git
from tests.builders.shipped_catalogs import copy_for_lab
from tests.driver import REPOSITORY, flavorctl

PIPELINES = REPOSITORY / "examples/pipelines"
GITHUB = yaml.safe_load((PIPELINES / "github-actions.yml").read_text())["jobs"]
GITLAB = yaml.safe_load((PIPELINES / "gitlab-ci.yml").read_text())


@pytest.mark.parametrize(
    ("name", "schema"), [("github-actions.yml", "github-workflows"), ("gitlab-ci.yml", "gitlab-ci")]
)
def test_the_pipelines_fit_their_schemas(name, schema):
    command = [sys.executable, "-m", "check_jsonschema", "--builtin-schema", f"vendor.{schema}", PIPELINES / name]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_no_job_that_a_pull_request_starts_can_get_the_credentials():
    assert [name for name, job in GITHUB.items() if "secrets." in str(job) or "environment" in job] == ["cloud"]
    assert GITHUB["cloud"]["if"] == "github.event_name != 'pull_request'"
    trusted = {name for name, job in GITLAB.items() if "rules" in job and job.get("extends") == ".with-credentials"}
    assert trusted == {"apply", "apply-only", "check", "snapshot"}
    assert all("$CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH" in GITLAB[name]["rules"][0]["if"] for name in trusted)


@pytest.mark.parametrize("name", ["github-actions.yml", "gitlab-ci.yml"])
def test_no_job_lifts_a_guard_with_a_flag(name):
    assert "--allow-" not in (PIPELINES / name).read_text()


def test_github_applies_the_head_of_the_branch_as_it_is_once_the_job_has_its_turn():
    [checkout] = [step for step in GITHUB["cloud"]["steps"] if step.get("uses", "").startswith("actions/checkout")]
    assert checkout["with"]["ref"] == "main" and GITHUB["cloud"]["concurrency"]["cancel-in-progress"] is False
    assert checkout["with"]["fetch-depth"] == int(GITLAB["variables"]["GIT_DEPTH"]) == 0


@pytest.fixture
def work(lab, tmp_path):
    """The example's repository, once it has been refused for the lab and then been given the lab's address."""
    work = copy_for_lab(lab, "examples/two-regions", tmp_path)
    catalog = work / "regions/one/catalog.yaml"
    assert "keystone.example.org" in flavorctl("apply", catalog, "--yes", status=1).err
    auth_url = yaml.safe_load(Path(os.environ["OS_CLIENT_CONFIG_FILE"]).read_text())["clouds"]["lab"]["auth"][
        "auth_url"
    ]
    catalog.write_text(catalog.read_text().replace("https://keystone.example.org/v3", auth_url))
    return work


def run_job(work, scripts, **variables):
    """The exit status, on a runner that has no credentials of its own."""
    environ = {name: value for name, value in os.environ.items() if not name.startswith("OS_")}
    environ |= {"REGION": "one", "PATH": f"{Path(sys.executable).parent}:{environ['PATH']}"}
    environ |= {name: str(value) for name, value in variables.items()}
    command = ["bash", "-eo", "pipefail", "-c", "\n".join(scripts)]
    return subprocess.run(command, cwd=work, env=environ, stdin=subprocess.DEVNULL).returncode


@pytest.mark.parametrize("status", [0, 75])
def test_a_gitlab_job_removes_its_temporary_folder_however_it_ends(tmp_path, status):
    setup = [line for line in GITLAB["default"]["before_script"] if "venv" not in line and "pip" not in line]
    job = [*setup, 'touch "$JOB_TEMP/file"', 'test -f "$TMPDIR"/*/file', f"exit {status}"]
    assert run_job(tmp_path, job, TMPDIR=tmp_path) == status and not list(tmp_path.iterdir())


def with_flavor(work, name):
    """The files of a commit that adds a flavor."""
    text = (work / "common/flavors.yaml").read_text()
    return {"common/flavors.yaml": text + f"  {name}: {{node_class: general, vcpus: 1, ram: 512, disk: 1}}\n"}


def clone(origin, folder, *options):
    git(origin, "clone", *options, origin.as_uri(), folder)
    return folder


def github_scripts(job):
    """The steps with a name install flavorctl or talk to GitHub."""
    return [step["run"] for step in GITHUB[job]["steps"] if "run" in step and "name" not in step]


def test_a_pull_request_is_compared_with_its_base_without_a_cloud(tmp_path):
    origin = shutil.copytree(REPOSITORY / "examples/two-regions", tmp_path / "origin")
    base = commit(origin)
    git(origin, "switch", "--create", "proposal")
    commit(origin, with_flavor(origin, "first"))
    commit(origin, with_flavor(origin, "second"))
    git(origin, "switch", "main")
    git(origin, "merge", "--no-ff", "--message=merge", "proposal")
    work = clone(origin, tmp_path / "work", f"--depth={GITHUB['diff']['steps'][0]['with']['fetch-depth']}")
    github = {"RUNNER_TEMP": tmp_path, "GITHUB_STEP_SUMMARY": tmp_path / "summary"}
    assert run_job(work, github_scripts("lint") + github_scripts("diff"), **github) == 0
    assert "2 to create\n" in (tmp_path / "diff.md").read_text() == (tmp_path / "summary").read_text()
    gitlab = {"CI_MERGE_REQUEST_TARGET_BRANCH_SHA": "", "CI_MERGE_REQUEST_DIFF_BASE_SHA": base}
    assert run_job(work, GITLAB["lint"]["script"] + GITLAB["diff"]["script"], **gitlab) == 0
    assert "2 to create\n" in (work / "diff.md").read_text()


def test_the_github_workflow_prunes_what_a_revert_removes_although_its_own_job_failed(lab, work, tmp_path):
    (temp := tmp_path / "temp").mkdir()
    runner = {"RUNNER_TEMP": temp, "GITHUB_ENV": tmp_path / "env"}
    log_in, apply, check, _, _ = github_scripts("cloud")
    assert run_job(work, [log_in], **runner, CLOUDS_YAML=Path(os.environ["OS_CLIENT_CONFIG_FILE"]).read_text()) == 0
    name, clouds = (tmp_path / "env").read_text().strip().split("=")
    assert Path(clouds).parent == temp and Path(clouds).stat().st_mode & 0o777 == 0o600
    trusted = runner | {name: clouds, "OS_CLOUD": "lab"}

    commit(work)
    first_push = commit(work, with_flavor(work, "mistake"))
    assert run_job(clone(work, tmp_path / "first"), [apply], **trusted) == 0
    assert json.loads((temp / "record.json").read_text())["succeeded"] and "mistake" in lab.flavors()

    git(work, "revert", "--no-edit", first_push)
    assert run_job(clone(work, tmp_path / "failed"), [apply], **trusted | {"OS_CLOUD": "unknown"}) == 1
    assert git(work, "rev-parse", "applied/one") == first_push
    head = commit(work, with_flavor(work, "later"))
    checkout = clone(work, tmp_path / "last")
    assert run_job(checkout, [check], **trusted) == 3
    assert run_job(checkout, [apply], **trusted) == 0
    assert git(work, "rev-parse", "applied/one") == head and {"mistake", "later"} & set(lab.flavors()) == {"later"}


def test_the_gitlab_pipeline_applies_the_head_of_the_branch_and_prunes_since_the_last_apply(lab, work, tmp_path):
    apply, check = (GITLAB[name]["script"] for name in ("apply", "check"))
    trusted = {"OS_CLIENT_CONFIG_FILE": os.environ["OS_CLIENT_CONFIG_FILE"], "OS_CLOUD": "lab"}
    commit(work)
    checkout = clone(work, tmp_path / "checkout")
    merged_later = commit(work, with_flavor(work, "merged-later"))
    assert run_job(checkout, apply, **trusted, CI_DEFAULT_BRANCH="main") == 0
    assert json.loads((checkout / "record.json").read_text())["succeeded"] and "merged-later" in lab.flavors()
    git(work, "revert", "--no-edit", merged_later)
    assert run_job(checkout, apply + check, **trusted, CI_DEFAULT_BRANCH="main") == 0
    assert "merged-later" not in lab.flavors()


@pytest.mark.parametrize("service", ["github", "gitlab"])
def test_a_guarded_change_fails_its_pull_request_until_it_is_approved(lab, work, tmp_path, capfd, service):
    _, apply, _, apply_only, snapshot = ([script] for script in github_scripts("cloud"))
    plan = github_scripts("plan")
    if service == "gitlab":
        apply, apply_only, snapshot, plan = (
            GITLAB[job]["script"] for job in ("apply", "apply-only", "snapshot", "plan")
        )
    runner = dict.fromkeys(("RUNNER_TEMP", "JOB_TEMP"), tmp_path)
    runner |= {"GITHUB_STEP_SUMMARY": tmp_path / "summary", "CI_DEFAULT_BRANCH": "main"}
    trusted = runner | {"OS_CLIENT_CONFIG_FILE": os.environ["OS_CLIENT_CONFIG_FILE"], "OS_CLOUD": "lab"}
    applied = commit(work)
    assert run_job(clone(work, tmp_path / "first"), apply + snapshot, **trusted) == 0

    changed = with_flavor(work, "later")["common/flavors.yaml"].replace("ram: 2GiB", "ram: 3GiB")
    commit(work, {"common/flavors.yaml": changed})
    capfd.readouterr()
    assert run_job(clone(work, tmp_path / "refused"), plan, **runner) == 1
    commit(work, {"common/flavors.yaml": changed + pasted(capfd.readouterr().out)})
    checkout = clone(work, tmp_path / "approved")
    assert run_job(checkout, plan, **runner) == 0

    assert run_job(checkout, apply_only, **trusted, ONLY="general m1.*") == 0
    assert lab.flavors()["m1.small"]["ram"] == 3072 and "later" not in lab.flavors()
    assert git(work, "rev-parse", "applied/one") == applied


@pytest.mark.parametrize("scripts", [github_scripts("cloud")[1:2], GITLAB["apply"]["script"]], ids=["github", "gitlab"])
def test_nothing_is_applied_while_the_mark_is_on_a_commit_that_was_never_merged(tmp_path, scripts, capfd):
    commit(origin := tmp_path / "origin")
    git(origin, "switch", "--create", "applied/one")
    commit(origin, {"regions/one/catalog.yaml": "version: 1"})
    git(origin, "switch", "main")
    assert run_job(clone(origin, tmp_path / "work"), scripts, CI_DEFAULT_BRANCH="main") == 1
    assert "applied/one is not in this history" in capfd.readouterr().out
