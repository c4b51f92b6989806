"""Turn a cloud into a catalog whose first plan is empty."""
