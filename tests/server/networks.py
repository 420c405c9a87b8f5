"""A Redis Cluster, and a TCP relay that loses replies, both on loopback."""

import socket
import threading
from contextlib import ExitStack, contextmanager, suppress

from tests.servers import Redis, free_port, wait_until


@contextmanager
def redis_cluster(folder):
    """Run three primaries that share the slots."""
    with ExitStack() as stack:
        buses = [free_port() for _ in range(3)]
        options = ("--cluster-enabled", "yes", "--cluster-node-timeout", "2000", "--cluster-port")
        nodes = [stack.enter_context(Redis(folder / str(bus), *options, str(bus))) for bus in buses]
        for place, node in enumerate(nodes):
            node.client.execute_command("CLUSTER", "ADDSLOTSRANGE", 16384 * place // 3, 16384 * (place + 1) // 3 - 1)
            node.client.execute_command("CLUSTER", "MEET", "127.0.0.1", nodes[0].port, buses[0])
        wait_until(lambda: all(node.client.cluster("info")["cluster_state"] == "ok" for node in nodes))
        yield nodes


class Relay:
    """Passes connections on to a port. After `lose_reply()`, it cuts one whose request has been answered.

    That is the next request with `request_mark` in it, at the part of its reply that has `reply_mark`.
    """

    def __init__(self, target_port, request_mark=b"", reply_mark=b""):
        self.target_port = target_port
        self._request_mark, self._reply_mark = request_mark, reply_mark
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._armed = threading.Semaphore(0)
        self.port = self._listener.getsockname()[1]
        self.lost = 0
        self.before_cutting = lambda: None

    def lose_reply(self):
        self._armed.release()

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        _hang_up(self._listener)

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._relay, args=[self._listener.accept()[0]], daemon=True).start()

    def _relay(self, caller):
        doomed = threading.Event()
        with suppress(OSError), caller, socket.create_connection(("127.0.0.1", self.target_port)) as target:
            for end in caller, target:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self._pass_requests, args=[caller, target, doomed], daemon=True).start()
            try:
                while reply := target.recv(65536):
                    if doomed.is_set() and self._reply_mark in reply:
                        self.lost += 1
                        return self.before_cutting()
                    caller.sendall(reply)
            finally:
                _hang_up(caller)

    def _pass_requests(self, caller, target, doomed):
        with suppress(OSError):
            while request := caller.recv(65536):
                if self._request_mark in request and self._armed.acquire(blocking=False):
                    doomed.set()
                target.sendall(request)
        _hang_up(target)


def _hang_up(end):
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
    end.close()
