"""The records that apply keeps in the state folder."""

from dataclasses import replace
from datetime import timedelta

import pytest

from flavorctl.apply import kept_records
from flavorctl.apply.kept_records import keep_new_record, remove_old_records
from flavorctl.apply.outcome import ApplyRecord
from flavorctl.errors import InputError
from flavorctl.plan.values import Plan, UndoneApply

RECORD = ApplyRecord(Plan("https://keystone.example.org", "RegionOne", "2026.2"), [])


def test_records_of_the_same_second_are_private_and_apart(tmp_path):
    paths = [keep_new_record(tmp_path / "state", RECORD, content) for content in (b"one", b"two")]
    assert [(path.read_bytes(), path.stat().st_mode & 0o777) for path in paths] == [(b"one", 0o600), (b"two", 0o600)]


def test_only_a_clouds_oldest_records_go_and_not_the_one_being_undone(tmp_path, monkeypatch):
    monkeypatch.setattr(kept_records, "RECORDS_PER_CLOUD", 2)
    other = keep_new_record(tmp_path, replace(RECORD, plan=replace(RECORD.plan, region="Staging")), b"")
    days = (replace(RECORD, started=RECORD.started + timedelta(days=number)) for number in range(4))
    paths = [keep_new_record(tmp_path, record, b"") for record in days]
    remove_old_records(paths[-1], replace(RECORD, plan=replace(RECORD.plan, undoes=UndoneApply(str(paths[0])))))
    assert set(tmp_path.iterdir()) == {other, paths[0], *paths[2:]}


def test_a_user_without_a_home_gets_no_folder_named_tilde(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("XDG_STATE_HOME")
    monkeypatch.setattr("os.path.expanduser", str)
    with pytest.raises(InputError, match="no home folder"):
        keep_new_record(None, RECORD, b"")
    assert not list(tmp_path.iterdir())
