"""Records for loggers, and a service in between that misbehaves on request."""

import random
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

COLUMNS = {"id": "id", "label": "paid", "prediction": ["risk"]}
HANG, LOSE_ANSWER = "hang", "lose the answer"


def orders(ids):
    rng = random.Random(ids[0])
    return [{"id": id, "amount": rng.gauss(50, 10), "risk": rng.random()} for id in ids]


def stored_ids(client, name):
    rows = client.rows(name)
    return [int(id) for id in rows["id"].to_pylist()] if len(rows) else []


class Relay(BaseHTTPRequestHandler):
    def do_POST(self):
        proxy = self.server
        body = self.rfile.read(int(self.headers["Content-Length"]))
        proxy.requests.append((self.headers, body))
        fault = proxy.fault(body)
        if fault == HANG:
            proxy.closing.wait()
            return
        if fault in (None, LOSE_ANSWER):
            headers = {k: v for k, v in self.headers.items() if k != "Host"}
            answer = proxy.http.post(self.path, content=body, headers=headers)
            status, content = answer.status_code, answer.content
            skipped = answer.headers.get("Osdre-Skipped")
        else:
            skipped = None
            status, content = fault, b'{"code": "internal_error"}' if fault == 500 else b"<html>"
        if fault != LOSE_ANSWER:
            with suppress(OSError):
                self.send_response(status)
                if skipped:
                    self.send_header("Osdre-Skipped", skipped)
                self.end_headers()
                self.wfile.write(content)

    def log_message(self, *_):
        pass


@contextmanager
def proxy_to(server, fault):
    """`fault` gives for a body a status, `HANG`, `LOSE_ANSWER`, or None to pass it on."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as proxy:
        proxy.http, proxy.fault, proxy.requests = server.http, fault, []
        proxy.closing, proxy.url = threading.Event(), f"http://127.0.0.1:{proxy.server_port}"
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.closing.set()
            proxy.shutdown()
