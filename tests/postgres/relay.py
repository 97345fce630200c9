"""A loopback relay to the tests' server that can fall silent, as a broken network does."""

import socket
import threading
from contextlib import suppress


class Relay:
    def __init__(self, port):
        self._target = port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets = [self._listener]
        self.port = self._listener.getsockname()[1]
        self.is_open = threading.Event()
        self.is_open.set()
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self.is_open.set()
        for one in self._sockets:
            with suppress(OSError):
                one.shutdown(socket.SHUT_RDWR)
            one.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                far = socket.socket()
                far.connect_ex(("127.0.0.1", self._target))
                self._sockets += [near, far]
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=self._pass_on, args=ends, daemon=True).start()

    def _pass_on(self, origin, goal):
        with suppress(OSError):
            goal.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while (data := origin.recv(2**16)) and self.is_open.wait():
                goal.sendall(data)
        self.is_open.wait()
        with suppress(OSError):
            goal.shutdown(socket.SHUT_RDWR)
