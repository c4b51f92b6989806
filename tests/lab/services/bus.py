"""Deliver Nova's RPC messages on a thread each, and know when Nova is idle.

oslo.messaging's in-process transport polls every 50 ms for each listener: a delay on every call, and a busy core at
200 hosts.
"""

import functools
import threading
import time

from oslo_messaging._drivers import impl_fake
from oslo_messaging.rpc import server as rpc_server

servers = {}  # by (topic, host)
addressed = set()  # hosts that were sent a message
_busy = set()


def counted(function):
    """Nova is not idle while this function runs."""

    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        _busy.add(call := object())
        try:
            return function(*args, **kwargs)
        finally:
            _busy.discard(call)

    return wrapper


def wait_until_idle(seconds=60):
    """Nova must be idle twice in a row, because a build passes from its message's thread to a pool."""
    deadline, quiet = time.monotonic() + seconds, 0
    while quiet < 2:
        if time.monotonic() > deadline:
            raise TimeoutError(f"Nova is still busy after {seconds} s")
        time.sleep(0.005)
        quiet = 0 if _busy else quiet + 1


def _register(server, *_args, **_kwargs):
    servers[server._target.topic, server._target.server] = server


def _deliver(_exchange, topic, ctxt, message, server=None, fanout=False, reply_q=None):
    def process(receiver, incoming):
        try:
            receiver._process_incoming([incoming])
        finally:
            _busy.discard(incoming)

    addressed.add(server)
    receivers = [s for (its_topic, host), s in list(servers.items()) if its_topic == topic and server in (None, host)]
    for receiver in receivers if fanout else receivers[:1]:
        _busy.add(incoming := impl_fake.FakeIncomingMessage(ctxt, message, reply_q, None))
        threading.Thread(target=process, args=(receiver, incoming), daemon=True).start()


def install():
    rpc_server.RPCServer.start = _register
    impl_fake.FakeExchange.deliver_message = _deliver
