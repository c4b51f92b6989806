"""Make small git repositories."""

import os
import subprocess

# The developer's own settings, such as signing and hooks, stay out of it.
GIT_ENVIRON = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"} | {
    f"GIT_{who}_{what}": "a@example.org" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
}


def git(folder, *arguments):
    command = ["git", "-C", folder, "-c", "protocol.file.allow=always", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | GIT_ENVIRON)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def commit(folder, files=()):
    """Write the files, commit everything, and return the commit's id. The first call makes the repository."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in dict(files).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    if not (folder / ".git").exists():
        git(folder, "init", "--initial-branch=main", "--template=")
    git(folder, "add", "--all")
    git(folder, "commit", "--allow-empty", "--message=change")
    return git(folder, "rev-parse", "HEAD")
