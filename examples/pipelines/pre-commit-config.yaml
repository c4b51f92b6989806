# Save as .pre-commit-config.yaml, fill in repo and rev, and run `pre-commit install`.
repos:
  - repo: https://git.example.org/flavorctl.git
    rev: COMMIT
    hooks:
      - id: flavorctl-lint
        # --strict fails on warnings too. You can add --fix, or folders to lint only the catalogs below them.
        args: [--strict]
