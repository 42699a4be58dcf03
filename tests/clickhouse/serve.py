"""ClickHouse's current engine, from chdb, behind as much of its HTTP interface as vpa-index uses.

It listens on loopback, and runs one statement at a time.
"""

import argparse
import base64
import gzip
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from chdb.session import Session

parser = argparse.ArgumentParser()
parser.add_argument("--path", required=True)
parser.add_argument("--port", required=True, type=int)
parser.add_argument("--config", help="ClickHouse's configuration file")
parser.add_argument("--credentials", help="USER:PASSWORD")
parser.add_argument("--tls", help="a PEM file with the certificate and its key")
options = parser.parse_args()
session = Session(options.path + (f"?config-file={options.config}" if options.config else ""))
turn = threading.Lock()


def run(parameters: dict[str, str], body: str) -> bytes:
    database, sql = parameters.pop("database", "default"), parameters.pop("query", "")
    values = {name.removeprefix("param_"): value for name, value in parameters.items() if name.startswith("param_")}
    settings = ", ".join(f"{name} = '{value}'" for name, value in parameters.items() if not name.startswith("param_"))
    sql, rows = (sql, body) if sql else (body, "")
    if settings:
        sql = sql.replace(" FORMAT ", f" SETTINGS {settings} FORMAT ")
    with turn:
        session.query(f"USE `{database}`")
        return session.query(f"{sql}\n{rows}", "TabSeparated", params=values).bytes()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers.get("Content-Encoding") == "gzip":
            body = gzip.decompress(body)
        given = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic ")).decode()
        if options.credentials and given != options.credentials:
            status, answer = 403, f"Code: 516. DB::Exception: {given}: Authentication failed".encode()
        else:
            try:
                parameters = dict(parse_qsl(urlsplit(self.path).query, keep_blank_values=True))
                status, answer = 200, run(parameters, body.decode())
            except Exception as error:
                status, answer = 500, str(error).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *_: object) -> None:
        pass


ThreadingHTTPServer.request_queue_size = 256
server = ThreadingHTTPServer(("127.0.0.1", options.port), Handler)
if options.tls:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(options.tls)
    server.socket = context.wrap_socket(server.socket, server_side=True)
server.serve_forever()
