"""How many more servers fit on the hosts as they are used now."""
