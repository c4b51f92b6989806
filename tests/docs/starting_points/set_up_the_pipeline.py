"""The catalog is in a git repository, on the branch main."""


def prepare(lab, folder, run):
    run("git init --initial-branch main && git config user.name Operator && git config user.email operator@example.org")
    run("git config commit.gpgsign false && git add catalog && git commit --message 'Add the catalog'")
