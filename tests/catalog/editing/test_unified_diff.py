import random
import subprocess

from flavorctl.catalog.editing.draft import unified_diff


def test_a_change_is_shown_with_three_lines_around_it():
    old = "".join(f"{n}\n" for n in range(1, 12))
    diff = "".join(unified_diff(old, old.replace("6", "six"), "f"))
    assert diff == "--- f\n+++ f\n@@ -3,7 +3,7 @@\n 3\n 4\n 5\n-6\n+six\n 7\n 8\n 9\n"


def test_git_applies_the_diffs_of_random_changes(tmp_path):
    rng, meant, patch = random.Random(1), {}, []
    for name in map(str, range(100)):
        old = [str(rng.randrange(30)) for _ in range(rng.randint(1, 60))]
        new = [line for line in old if rng.random() < 0.95]
        for line in ["new", *map(str, rng.sample(range(30), rng.randrange(3)))]:
            new.insert(rng.randint(0, len(new)), line)
        before, meant[name] = ("\n".join(lines) + rng.choice(["", "\n"]) for lines in (old, new))
        (tmp_path / name).write_text(before)
        patch += unified_diff(before, meant[name], name)
    subprocess.run(["git", "apply", "-p0"], input="".join(patch), text=True, cwd=tmp_path, check=True)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == meant
