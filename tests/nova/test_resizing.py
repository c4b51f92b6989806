"""Which resizes lose nothing, and what a plan says of servers that are left without one."""

import itertools
from dataclasses import replace

import pytest

from flavorctl.cloud.snapshot import dump_snapshot
from flavorctl.model import Cloud, Flavor, Server
from flavorctl.nova.resizing import resize_notes, resize_obstacle
from tests.driver import flavorctl, write_catalog


def test_a_resize_that_is_allowed_keeps_the_tpm_whatever_the_image_asks_for():
    def tpm(flavor, image):
        """Nova's get_vtpm_constraint, with "refused" where the two conflict."""
        if any(own and imaged and own != imaged for own, imaged in zip(flavor, image, strict=True)):
            return "refused"
        version, model = (own or imaged for own, imaged in zip(flavor, image, strict=True))
        return version and (version, model or "tpm-tis")

    def flavor_with(pair):
        specs = {key: value for key, value in zip(("hw:tpm_version", "hw:tpm_model"), pair, strict=True) if value}
        return Flavor("old", 2, 2048, 60, extra_specs=specs)

    pairs = list(itertools.product((None, "1.2", "2.0"), (None, "tpm-tis", "tpm-crb")))
    allowed = [
        (old, new)
        for old, new in itertools.product(pairs, pairs)
        if not resize_obstacle(Server("1", "a", "web", flavor_with(old)), flavor_with(new))
    ]
    assert len(allowed) > len(pairs)
    for (old, new), image in itertools.product(allowed, pairs):
        assert tpm(old, image) in (None, "refused") or tpm(new, image) in (tpm(old, image), "refused")


SCRATCH, PLAIN = Flavor("scratch", 2, 2048, 30, ephemeral=150), Flavor("plain", 2, 2048, 60)
RETIRED, LARGER = replace(SCRATCH, public=False), replace(SCRATCH, name="larger", ephemeral=200)


@pytest.mark.parametrize(
    ("before", "after", "noted"),
    [
        ([SCRATCH], [RETIRED], True),
        ([SCRATCH], [replace(SCRATCH, ephemeral=100)], True),
        ([SCRATCH], [], True),
        ([RETIRED], [], True),
        ([RETIRED, LARGER], [RETIRED], True),
        ([SCRATCH], [RETIRED, replace(LARGER, public=False, projects=frozenset({"another"}))], True),
        ([SCRATCH], [RETIRED, LARGER], False),
        ([SCRATCH], [replace(SCRATCH, vcpus=1)], False),
        ([RETIRED], [RETIRED, replace(PLAIN, name="new")], False),
    ],
)
def test_a_plan_notes_the_servers_that_it_leaves_no_flavor(before, after, noted):
    servers = (Server("1", "a", "web", SCRATCH), Server("2", "b", "web", SCRATCH), Server("3", "c", "web", PLAIN))
    clouds = (Cloud(flavors={f.name: f for f in (*flavors, PLAIN)}, servers=servers) for flavors in (before, after))
    notes = list(resize_notes(*clouds))
    assert len(notes) == noted
    assert all(note.startswith("2 servers of scratch") and "ephemeral disk of 150GiB" in note for note in notes)


def test_plan_shows_the_note_for_a_retirement(tmp_path):
    lease = replace(LARGER, name="reservation:7")  # Blazar deletes its servers when the lease ends
    cloud = Cloud(
        flavors={each.name: each for each in (SCRATCH, PLAIN, lease)}, servers=(Server("1", "a", "web", SCRATCH),)
    )
    (tmp_path / "cloud.json").write_text(dump_snapshot(cloud))
    flavors = "flavors: {scratch: {vcpus: 2, ram: 2048, disk: 30, ephemeral: 150, retired: true}}"
    plan = flavorctl("plan", write_catalog(tmp_path, flavors), "--snapshot", tmp_path / "cloud.json")
    assert "1 server of scratch would have no flavor left to resize to" in " ".join(plan.out.split())


def test_the_notes_on_many_flavors_fit_on_a_screen():
    flavors = {f"scratch-{n}": replace(SCRATCH, name=f"scratch-{n}") for n in range(100)}
    existing = Cloud(flavors=flavors, servers=tuple(Server(name, name, "web", f) for name, f in flavors.items()))
    *named, rest = resize_notes(existing, Cloud(flavors={"plain": PLAIN}))
    assert len(named) == 10 and rest.startswith("90 more servers")
