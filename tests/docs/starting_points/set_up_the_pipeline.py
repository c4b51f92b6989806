"""The catalog has been committed to a new git repository, on the branch main."""


def prepare(lab, folder, run):
    run("git init && git add catalog && git commit --message 'Add the catalog'")
