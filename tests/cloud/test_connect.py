"""Choosing a cloud, and failing to reach one."""

import json
import os
import socket
from pathlib import Path

import pytest

from tests.driver import flavorctl, write_catalog

SECRET = "s3cret-that-must-not-show"


@pytest.fixture
def catalog(tmp_path):
    return write_catalog(tmp_path, "flavors: {a: {vcpus: 1, ram: 512, disk: 1}}")


def use_variables(monkeypatch, tmp_path, **changed):
    auth = json.loads(Path(os.environ["OS_CLIENT_CONFIG_FILE"]).read_text())["clouds"]["lab"]["auth"]
    monkeypatch.delenv("OS_CLOUD")
    monkeypatch.delenv("OS_CLIENT_CONFIG_FILE")
    monkeypatch.chdir(tmp_path)
    for name, value in (auth | changed).items():
        monkeypatch.setenv(f"OS_{name.upper()}", value)


def test_the_os_variables_choose_a_cloud(lab, catalog, monkeypatch, tmp_path):
    use_variables(monkeypatch, tmp_path)
    assert f"Plan for RegionOne at {os.environ['OS_AUTH_URL']} from {catalog}: 1 to" in flavorctl("plan", catalog).out


def test_a_wrong_password_is_one_message(lab, catalog, monkeypatch, tmp_path):
    use_variables(monkeypatch, tmp_path, password=SECRET)
    run = flavorctl("plan", catalog, status=1)
    assert "refused the credentials" in run.err and SECRET not in run.text and run.err.count("error:") == 1
    assert sum(request.is_login for request in lab.requests()) == 1  # more might lock the account


def test_an_unreachable_cloud_is_one_message(lab, catalog, monkeypatch, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        use_variables(monkeypatch, tmp_path, auth_url=f"http://me:{SECRET}@127.0.0.1:{closed.getsockname()[1]}/v3")
        run = flavorctl("plan", catalog, status=1)
    assert "cannot reach" in run.err and SECRET not in run.text and len(run.err.splitlines()) == 2


def test_a_cloud_or_region_that_is_not_there(lab, catalog):
    assert "nowhere" in flavorctl("--os-cloud", "nowhere", "plan", catalog, status=1).err
    assert "Atlantis" in flavorctl("plan", catalog, "--os-region-name", "Atlantis", status=1).err


def test_a_broken_clouds_file_is_not_quoted(catalog, monkeypatch, tmp_path):
    (tmp_path / "clouds.yaml").write_text(f"clouds:\n  a:\n    auth: {{password: {SECRET}: [}}\n")
    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(tmp_path / "clouds.yaml"))
    run = flavorctl("plan", catalog, "--os-cloud", "a", status=1)
    assert "line 3" in run.err and SECRET not in run.text
