"""Tokens that expire, and logins that fail, in the middle of a run."""

import json
import os
import struct
import time
from datetime import datetime
from pathlib import Path

import pytest
from cryptography.fernet import Fernet

from tests.driver import converge, flavorctl, write_catalog

GROWN = "flavors: {a: {vcpus: 2, ram: 512}, b: {vcpus: 2, ram: 512}}"
FLAGS = ("--yes", "--allow-replace", "--concurrency", "1")
LOGIN = ("POST", "/auth/tokens")


@pytest.fixture
def catalog(lab, tmp_path):
    lab.create_flavor("a", id="a")
    lab.create_flavor("b", id="b")
    return write_catalog(tmp_path, GROWN)


def sizes(lab):
    return {name: flavor["vcpus"] for name, flavor in lab.flavors().items()}


def use_token(lab, monkeypatch, seconds):
    """Log in as with OS_TOKEN. The lab's tokens last a day, so one is signed anew with the lab's key."""
    token = lab.token()
    described = lab.request("keystone", "GET", "/auth/tokens", None, {"X-Auth-Token": token, "X-Subject-Token": token})
    end = datetime.fromisoformat(json.loads(described.body)["token"]["expires_at"]).timestamp()
    key = Fernet(max((lab.root / "fernet").iterdir()).read_bytes())
    payload = key.decrypt(token + "=" * (-len(token) % 4))
    assert struct.pack(">d", end) in payload
    shortened = key.encrypt(payload.replace(struct.pack(">d", end), struct.pack(">d", int(time.time()) + seconds)))
    auth = json.loads(Path(os.environ["OS_CLIENT_CONFIG_FILE"]).read_text())["clouds"]["lab"]["auth"]
    monkeypatch.delenv("OS_CLOUD")
    monkeypatch.setenv("OS_AUTH_TYPE", "v3token")
    monkeypatch.setenv("OS_AUTH_URL", auth["auth_url"])
    monkeypatch.setenv("OS_PROJECT_ID", lab.project_id("admin"))
    monkeypatch.setenv("OS_TOKEN", shortened.decode().rstrip("="))


def test_no_replace_begins_on_a_token_that_is_about_to_expire(lab, catalog, monkeypatch, tmp_path):
    use_token(lab, monkeypatch, 100)
    assert "cannot be renewed" in flavorctl("apply", catalog, *FLAGS, status=1).err
    assert lab.writes() == []
    converge(write_catalog(tmp_path, "flavors: {c: {vcpus: 1, ram: 1}}"))  # what deletes nothing goes ahead


def test_a_token_that_runs_short_finishes_the_current_replace_and_begins_no_other(lab, proxy, catalog, monkeypatch):
    use_token(lab, monkeypatch, 600)
    proxy.after_write(1, lambda: monkeypatch.setattr("flavorctl.cloud.login.SHORTEST_LIFE", 601))
    assert "cannot be renewed" in flavorctl("apply", catalog, *FLAGS, status=1).out
    assert sizes(lab) == {"a": 2, "b": 1}


def test_short_tokens_that_can_be_renewed_stop_nothing(lab, catalog, monkeypatch):
    monkeypatch.setattr("flavorctl.cloud.login.SHORTEST_LIFE", 10**6)
    flavorctl("apply", catalog, *FLAGS)
    assert sizes(lab) == {"a": 2, "b": 2}


def test_a_refused_renewal_leaves_the_token_in_use_and_is_not_repeated(lab, proxy, catalog, monkeypatch):
    proxy.inject(401, *LOGIN, skip=1, times=None)
    proxy.after_write(1, lambda: monkeypatch.setattr("flavorctl.cloud.login.SHORTEST_LIFE", 10**6))
    flavorctl("apply", catalog, *FLAGS, status=1)
    assert sizes(lab) == {"a": 2, "b": 1} and sum(request.fault == 401 for request in proxy.requests) == 1


@pytest.mark.parametrize("status", [404, 401])
def test_a_failed_login_is_reported_as_one(lab, proxy, catalog, status):
    proxy.inject(status, *LOGIN, skip=1, times=None)
    proxy.inject(401, "POST", "/flavors$", times=None)
    out = flavorctl("apply", catalog, *FLAGS, status=1).out
    assert "logging in again" in out and "POST /flavors" not in out and "restor" not in out
    proxy.clear()
    converge(catalog, "--allow-replace")
    assert [flavor["id"] for flavor in lab.flavors().values()] == ["a", "b"]


def test_an_expired_token_is_named(lab, catalog, monkeypatch):
    use_token(lab, monkeypatch, -60)
    err = flavorctl("plan", catalog, status=1).err
    assert "logging in at" in err and "OS_TOKEN" in err
