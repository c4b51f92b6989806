"""The only package that talks to OpenStack. Everything else works on the values that it reads.

A request passes through three modules. session.py decides when to send it and whether to send it again, proxies.py
sends it through openstacksdk, and replies.py decodes the answer into the types of bodies.py. Most other modules read
or write one kind of object. read.py puts them together into a cloud, and running_servers.py adds its servers.
"""
