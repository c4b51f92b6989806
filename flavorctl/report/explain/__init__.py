"""Format what `explain` finds, for a terminal and as JSON."""
