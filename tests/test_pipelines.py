"""The example pipelines' own scripts, run against the lab."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import yaml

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
    assert trusted == {"apply", "drift", "snapshot"}
    assert all("$CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH" in GITLAB[name]["rules"][0]["if"] for name in trusted)


def test_github_applies_the_head_of_the_branch_as_it_is_once_the_job_has_its_turn():
    [checkout] = [step for step in GITHUB["cloud"]["steps"] if step.get("uses", "").startswith("actions/checkout")]
    assert checkout["with"]["ref"] == "main" and GITHUB["cloud"]["concurrency"]["cancel-in-progress"] is False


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
    job = [*setup, 'touch "$JOB_TEMP/snapshot.json"', 'test -f "$TMPDIR"/*/snapshot.json', f"exit {status}"]
    assert run_job(tmp_path, job, TMPDIR=tmp_path) == status and not list(tmp_path.iterdir())


def enlarge_a_flavor(work):
    flavors = work / "common/flavors.yaml"
    flavors.write_text(flavors.read_text().replace("vcpus: 4", "vcpus: 6"))


def test_the_github_workflow(lab, work, tmp_path):
    (temp := tmp_path / "temp").mkdir()
    runner = {"RUNNER_TEMP": temp, "GITHUB_ENV": tmp_path / "env", "GITHUB_STEP_SUMMARY": tmp_path / "summary"}
    # The steps with a name install flavorctl or talk to GitHub.
    [lint], [plan], [log_in, apply, drift, snapshot] = (
        [step["run"] for step in job["steps"] if "run" in step and "name" not in step] for job in GITHUB.values()
    )
    assert (
        run_job(work, [lint, log_in], **runner, CLOUDS_YAML=Path(os.environ["OS_CLIENT_CONFIG_FILE"]).read_text()) == 0
    )
    name, clouds = (tmp_path / "env").read_text().strip().split("=")
    assert Path(clouds).parent == temp and Path(clouds).stat().st_mode & 0o777 == 0o600
    trusted = runner | {name: clouds, "OS_CLOUD": "lab"}
    assert run_job(work, [apply, snapshot], **trusted) == 0
    assert json.loads((temp / "record.json").read_text())["succeeded"]

    enlarge_a_flavor(work)
    lab.forget_requests()
    assert run_job(work, [plan], **runner) == 0 and not lab.requests()
    assert "m1.large" in (temp / "plan.md").read_text() == (tmp_path / "summary").read_text()
    assert run_job(work, [drift], **trusted) == 3


@pytest.fixture
def package_registry():
    """Keeps what is put, as GitLab's generic packages do."""
    files = {}

    class Registry(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def answer(self, status, body=b""):
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def do_PUT(self):
            files[self.path] = self.rfile.read(int(self.headers["Content-Length"]))
            self.answer(201)

        def do_GET(self):
            self.answer(200 if self.path in files else 404, files.get(self.path, b""))

    with HTTPServer(("127.0.0.1", 0), Registry) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def clone_behind_its_origin(work, origin):
    """Make `work` the checkout of a job that gets its turn after a later merge."""
    commit = "git add . && git -c user.name=a -c user.email=a@example.org commit -qm change"
    later = "echo '  merged-later: {node_class: general, vcpus: 1, ram: 512, disk: 1}' >> common/flavors.yaml"
    clone = ["git init -qb main", commit, 'git clone -q . "$ORIGIN"', 'git remote add origin "$ORIGIN"']
    assert run_job(work, [*clone, 'cd "$ORIGIN"', later, commit], ORIGIN=origin) == 0


def test_the_gitlab_pipeline(lab, work, tmp_path, package_registry):
    lint, plan, apply, drift, snapshot = (
        GITLAB[name]["script"] for name in ("lint", "plan", "apply", "drift", "snapshot")
    )
    runner = {"JOB_TEMP": tmp_path, "CI_API_V4_URL": package_registry, "no_proxy": "127.0.0.1"}
    runner |= {"CI_PROJECT_ID": 7, "CI_MERGE_REQUEST_PROJECT_ID": 7}
    trusted = runner | {"OS_CLIENT_CONFIG_FILE": os.environ["OS_CLIENT_CONFIG_FILE"], "OS_CLOUD": "lab"}
    assert run_job(work, lint + plan, **runner) == GITLAB["plan"]["allow_failure"]["exit_codes"]
    clone_behind_its_origin(work, tmp_path / "origin")
    assert run_job(work, apply + drift + snapshot, **trusted, CI_DEFAULT_BRANCH="main") == 0
    assert json.loads((work / "record.json").read_text())["succeeded"]
    assert "merged-later" in lab.flavors()

    enlarge_a_flavor(work)
    (tmp_path / "snapshot.json").unlink()
    lab.forget_requests()
    assert run_job(work, plan, **runner) == 0 and not lab.requests()
    assert "m1.large" in (work / "plan.md").read_text()
