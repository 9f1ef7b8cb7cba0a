"""A stand-in web server on loopback, for the schema registry and a token endpoint."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def serving(answer):
    """`answer(path, headers, body)` gives a status and a JSON value. Yields the server's address."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            request = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, value = answer(self.path, self.headers, request)
            body = json.dumps(value).encode()
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def do_POST(self):
            self.do_GET()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
