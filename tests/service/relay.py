"""A stretch of network between two programs on loopback, which a test can cut."""

import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress


class Relay(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, target_port):
        super().__init__(("127.0.0.1", 0), _Carrier)
        self.target_port, self.port, self.is_cut = target_port, self.server_address[1], False

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.1,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    @contextmanager
    def cut(self):
        """Drop every connection, old or new, as soon as it carries anything."""
        self.is_cut = True
        try:
            yield
        finally:
            self.is_cut = False


class _Carrier(socketserver.BaseRequestHandler):
    def handle(self):
        target = ("127.0.0.1", self.server.target_port)
        with suppress(OSError), socket.create_connection(target) as far:
            other = {self.request: far, far: self.request}
            for end in other:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                for end in select.select(other, [], [])[0]:
                    if not (data := end.recv(1 << 16)) or self.server.is_cut:
                        return
                    other[end].sendall(data)
