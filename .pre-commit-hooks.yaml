- id: flavorctl-lint
  name: flavorctl lint
  description: Lint every flavorctl catalog in the work tree. Other YAML is left alone.
  entry: flavorctl lint --all-catalogs
  language: python
  # pre-commit names no file that a commit deletes, and a moved file no longer belongs to the catalog that it breaks.
  always_run: true
  pass_filenames: false
