"""A webhook's other end, on loopback."""

import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks import Webhook


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.requests.append((self.path, dict(self.headers), body))
        with suppress(OSError):
            if self.path == "/trickle":
                self.wfile.write(b"HTTP/1.1 200 OK\r\n")
                while True:
                    self.wfile.write(b"a: b\r\n")
                    time.sleep(0.05)
            self.send_response(self.server.statuses.pop(0) if self.server.statuses else 200)
            self.send_header("Location", f"{self.server.url}/elsewhere")
            self.end_headers()
            while self.path == "/endless":
                self.wfile.write(bytes(1 << 16))

    def log_message(self, *_):
        pass


class Receiver(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}"
        self.requests, self.statuses = [], []

    def events(self, secret, path):
        """Return what came to a path, each verified as a receiver would."""
        heard = (request for request in self.requests if request[0] == path)
        return [Webhook(secret).verify(body, headers) for _, headers, body in heard]


@contextmanager
def receiving():
    with Receiver() as receiver:
        threading.Thread(target=receiver.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield receiver
        finally:
            receiver.shutdown()
