"""What happens if hosts are lost, hosts are added and servers are booted.

`scenario.py` holds the question and `run.py` answers it. `new_hosts.py` makes the hosts that are added. Where something
finds no place, `host_choice.py` picks the kind of host that would take it, and `hosts_needed.py` finds how many.
"""
