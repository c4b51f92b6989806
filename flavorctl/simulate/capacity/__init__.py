"""Count how many more servers fit on the simulator's hosts, and check each node class's headroom.

`classes` gives the result for each node class. `nodes` counts one request on many nodes at once, and takes limits
from `child_providers` and `hardware` for the nodes that have such things. `flavors` adds those counts up.

`headroom` judges what a class keeps free. For a loss of hosts, `losses` evacuates their servers, and `spare_room`
proves for most hosts that it need not try. `totals` needs no simulator, so that lint can use it.
"""
