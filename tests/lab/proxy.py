"""A loopback proxy in front of the lab that records a client's requests and makes chosen ones fail.

It rewrites the service catalog and every link, so all of a client's traffic passes through it. `Lab` goes round it.

A fault is an HTTP status, an `Answer`, an `Edit`, DROP (close before forwarding), DROP_REPLY (the cloud acts, and the
client never hears) or HANG (no answer until `clear` or the test's end). `Proxy.hook` may be set to a function from an
`Exchange` to a fault or None. `Proxy.requests` lists every exchange, and `Proxy.most_at_once` is the highest number of
requests in flight.
"""

import contextlib
import json
import random
import re
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from tests.lab.client import OWN_FLAVORS, OWN_TRAITS, Request, send

DROP, DROP_REPLY, HANG = "drop", "drop reply", "hang"
SERVICES = ("keystone", "nova", "placement", "glance")
HOP_HEADERS = {"host", "connection", "keep-alive", "content-length", "transfer-encoding", "accept-encoding"}


class Answer(NamedTuple):
    """A fault that answers a request in the cloud's place. `json` is sent as it is if it is bytes."""

    status: int
    json: object = None
    headers: tuple[tuple[str, str], ...] = ()


class Edit(NamedTuple):
    """A fault that changes the cloud's reply. `change` takes and returns the status, the headers and the body."""

    change: Callable


@dataclass
class Exchange:
    service: str
    method: str
    path: str
    headers: object = field(repr=False)
    body: bytes = field(repr=False)
    fault: int | str | Answer | Edit | None = None
    status: int | None = None
    """The cloud's status, or None if the request was not forwarded."""

    @property
    def is_bookkeeping(self):
        """Whether it is about flavorctl's lock, marker or recovery records."""
        return OWN_FLAVORS in self.path or OWN_TRAITS in self.path or f'"{OWN_FLAVORS}'.encode() in self.body

    @property
    def is_write(self):
        return Request(self.service, self.method, self.path).is_write and not self.is_bookkeeping


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = self.server.proxy.answer(Exchange(self.server.service, self.command, self.path, self.headers, body))
        if reply is None:
            self.close_connection = True
            return
        status, headers, body = reply
        self.send_response_only(status)
        for name, value in [*headers, ("Content-Length", len(body))]:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = relay

    def handle(self):
        with contextlib.suppress(ConnectionError):  # tests kill their clients
            super().handle()


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, proxy, service):
        super().__init__(("127.0.0.1", 0), Handler)
        self.proxy, self.service = proxy, service


class Proxy:
    def __init__(self, lab, folder):
        self._lab, self._lock = lab, threading.RLock()
        self._servers = {service: Server(self, service) for service in SERVICES}
        self.urls = {service: f"http://127.0.0.1:{s.server_port}" for service, s in self._servers.items()}
        self._own_urls = {lab.urls[service].encode(): url.encode() for service, url in self.urls.items()}
        self.clouds_file = folder / "clouds.yaml"
        self.clouds_file.write_bytes(self._rewrite(lab.clouds_file.read_bytes()))
        self._released, self._in_flight = threading.Event(), 0
        self.clear()

    def __enter__(self):
        for server in self._servers.values():
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._released.set()
        for server in self._servers.values():
            server.shutdown()
            server.server_close()

    def configure_client(self, whole_file=(), **settings):
        """Add settings to the cloud `lab` in the proxy's clouds.yaml, and `whole_file` to the top of that file."""
        content = json.loads(self.clouds_file.read_text())
        content["clouds"]["lab"] |= settings
        self.clouds_file.write_text(json.dumps(content | dict(whole_file)))

    def clear(self):
        """Forget every fault, callback and request, and drop the requests that hang."""
        with self._lock:
            self._released.set()
            self._released = threading.Event()
            self.hook, self.requests, self.most_at_once = None, [], 0
            self._rules, self._callbacks, self._written = [], {}, 0

    def inject(self, fault, method=None, path="", *, service=None, writes=False, times=1, skip=0, bookkeeping=False):
        """Let `skip` matching requests pass, and fail the next `times`, or with None all. `path` is searched for.

        `bookkeeping` chooses between flavorctl's own records and the rest. `hook` and `fail_randomly` see both.
        """
        seen = 0

        def rule(request):
            nonlocal seen
            wanted = method in (None, request.method) and service in (None, request.service)
            wanted = wanted and request.is_bookkeeping == bookkeeping
            if not (wanted and re.search(path, request.path)) or (writes and not request.is_write):
                return None
            seen += 1
            return fault if seen > skip and (times is None or seen <= skip + times) else None

        self._rules.append(rule)

    def fail_randomly(self, rate, seed, faults=(429, 500, 503, DROP, DROP_REPLY), *, writes=False):
        """The seed fixes which turns fail; which request gets a turn depends on the client's threads."""
        dice = random.Random(seed)
        self._rules.append(
            lambda r: dice.choice(faults) if (r.is_write or not writes) and dice.random() < rate else None
        )

    def after_write(self, count, callback):
        """Call back once the cloud has answered `count` more writes, before the client hears of the last."""
        self._callbacks[self._written + count] = callback

    def writes(self):
        return [request for request in self.requests if request.is_write and request.status is not None]

    def answer(self, request):
        """Status, headers and body, or None to close the connection."""
        with self._lock:
            self.requests.append(request)
            self._in_flight += 1
            self.most_at_once = max(self.most_at_once, self._in_flight)
            released = self._released
            request.fault = next(filter(None, (rule(request) for rule in self._rules)), None)
        try:
            request.fault = request.fault or (self.hook and self.hook(request))
            if request.fault == HANG:
                released.wait()
            if request.fault in (DROP, HANG):
                return None
            if isinstance(request.fault, Answer):
                status, body, headers = request.fault
                body = body if isinstance(body, bytes) else json.dumps(body).encode()
                return status, [("Content-Type", "application/json"), *headers], body
            if isinstance(request.fault, int):
                error = {"error": {"code": request.fault, "message": "injected by the lab's proxy"}}
                return request.fault, [("Content-Type", "application/json")], json.dumps(error).encode()
            reply = self._forward(request)
            if isinstance(request.fault, Edit):
                return request.fault.change(*reply)
            return None if request.fault == DROP_REPLY else reply
        finally:
            with self._lock:
                self._in_flight -= 1

    def _forward(self, request):
        headers = {name: value for name, value in request.headers.items() if name.lower() not in HOP_HEADERS}
        reply = send(request.method, self._lab.urls[request.service] + request.path, request.body or None, headers)
        with self._lock:
            request.status = reply.status
            self._written += request.is_write
            if callback := self._callbacks.pop(self._written, None):
                callback()
        kept = [
            (n, self._rewrite(v.encode()).decode()) for n, v in reply.headers.items() if n.lower() not in HOP_HEADERS
        ]
        return reply.status, kept, self._rewrite(reply.body)

    def _rewrite(self, text):
        return re.sub(rb"http://127\.0\.0\.1:\d+", lambda url: self._own_urls.get(url[0], url[0]), text)
