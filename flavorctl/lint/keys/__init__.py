"""Check single extra specs and keys of aggregate metadata against the keys that Nova knows."""
