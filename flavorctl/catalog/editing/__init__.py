"""Write YAML as a person would, and edit a catalog's files so that the rest stays as it was typed."""
