"""Check extra specs and aggregate metadata against the keys that Nova knows. These checks need no host."""
