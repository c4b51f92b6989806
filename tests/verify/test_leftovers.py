import time
from dataclasses import replace

import pytest

from flavorctl.cloud.boots import CreateRequest, ServerStatus, request_body
from flavorctl.verify.leftovers import TAG, decide_removal, new_run, server_tags
from tests.driver import flavorctl


def server_of(run):
    return ServerStatus("id", f"{TAG}-{run}-1", "project", "ACTIVE", server_tags(run, 600))


def test_a_run_with_the_same_state_folder_is_known_by_its_lock(tmp_path):
    with new_run(tmp_path) as run:
        assert decide_removal(server_of(run), tmp_path, run, time.time() + 10**6).action == "kept"
    assert decide_removal(server_of(run), tmp_path, None, time.time()).action == "to remove"


def test_a_run_from_elsewhere_is_left_alone_until_its_time_is_up_or_it_is_named(tmp_path):
    server, now = server_of("0123abcd"), time.time()
    assert "--run 0123abcd" in decide_removal(server, tmp_path, None, now + 600).reason
    assert decide_removal(server, tmp_path, None, now + 1300).action == "to remove"
    assert decide_removal(server, tmp_path, "0123abcd", now).action == "to remove"
    assert decide_removal(server, tmp_path, "ffffffff", now + 1300) is None


def test_a_server_that_lacks_the_name_or_a_tag_is_not_a_test_server(tmp_path):
    server = server_of("0123abcd")
    decoys = [replace(server, tags=tuple(set(server.tags) - {tag})) for tag in server.tags]
    decoys += [replace(server, name=name) for name in ("web", server.name + "-keep", f"{TAG}-ffffffff-1")]
    assert [decide_removal(decoy, tmp_path, None, time.time() + 10**6) for decoy in decoys] == [None] * 6


def test_a_boot_volume_goes_with_its_server():
    server = request_body(CreateRequest("name", ("tag",), "flavor", "image", "net", 20))["server"]
    (volume,) = server["block_device_mapping_v2"]
    assert (volume["uuid"], volume["volume_size"], volume["delete_on_termination"]) == ("image", 20, True)
    assert "imageRef" not in server and server["networks"] == [{"uuid": "net"}]


@pytest.mark.parametrize("arguments", [(), ("c.yaml",), ("--cleanup", "--run", "../x"), ("--run", "0123abcd")])
def test_wrong_usage(arguments):
    assert "--cleanup" in flavorctl("verify", *arguments, status=2).err
