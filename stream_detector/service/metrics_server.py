"""/metrics, /healthz and /readyz."""

import socket
import socketserver
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest

from stream_detector.errors import UserError
from stream_detector.service.metrics import Metrics
from stream_detector.service.status import Status

_METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"


class MetricsServer(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True

    def __init__(self, host: str, port: int, metrics: Metrics, status: Status) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            super().__init__((host, port), _Handler)
        except OSError as error:
            raise UserError(
                f"cannot serve metrics on {host}, port {port} ({error.strerror});"
                " choose another --metrics-port"
            ) from None
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self.server_address[1]}/metrics"
        self.checks = {"/healthz": status.why_not_alive, "/readyz": status.why_not_ready}
        self.registry = CollectorRegistry()
        self.registry.register(metrics)
        ProcessCollector(registry=self.registry)
        threading.Thread(target=self.serve_forever, args=[60], daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    server: MetricsServer
    timeout = 10

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:
        path = self.path.partition("?")[0]
        if path == "/metrics":
            self._answer(200, generate_latest(self.server.registry), _METRICS_TYPE)
        elif check := self.server.checks.get(path):
            problem = check()
            self._answer(503 if problem else 200, f"{problem or 'ok'}\n".encode())
        else:
            self._answer(404, b"try /metrics, /healthz or /readyz\n")

    def log_message(self, *_: object) -> None:
        pass

    def _answer(self, code: int, body: bytes, content_type: str = "text/plain; charset=utf-8") -> None:
        self.send_response(code)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
