"""ClickHouse's HTTP interface in front of the engine in a chdb wheel, which cannot listen itself.

    clickhouse_front.py WHEEL_FOLDER DATA_FOLDER PORT

It prints its loopback port, runs one statement at a time, and ends when its input closes. The
engine is real, so that version judges SQL, settings and formats. There are no users.
"""

import contextlib
import importlib
import os
import re
import shutil
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

WHEEL, DATA, PORT = sys.argv[1:]
# The package itself would import pandas, and only its native module is needed.
sys.path.insert(0, f"{WHEEL}/chdb")
ENGINE = importlib.import_module("_chdb").connect(DATA)
TURN = threading.Lock()
UPLOAD = f"{DATA}/upload"
# Requests share one session, which could not leave this mode again.
IGNORED = {"readonly"}


def quote(text: str, mark: str = "'") -> str:
    return mark + text.replace("\\", "\\\\").replace(mark, "\\" + mark) + mark


def run(sql: str, output: str = "TSV") -> bytes:
    return ENGINE.query(sql, output).bytes()


def insert_from_file(sql: str, data: bytes) -> str:
    """The engine takes no data with a statement, so it reads them from a file."""
    with open(UPLOAD, "wb") as upload:
        upload.write(data)
    table, sent_as = re.findall(r"INSERT INTO (\S+).*FORMAT (\w+)", sql, re.DOTALL)[0]
    source = f"file({quote(UPLOAD)}, {sent_as})"
    run("SET schema_inference_use_cache_for_file = 0")
    described = run(f"DESCRIBE {source}").decode().splitlines()
    columns = ", ".join(quote(row.split("\t")[0], "`") for row in described)
    return f"INSERT INTO {table} ({columns}) SELECT {columns} FROM {source}"


def answer(options: dict[str, str], body: bytes) -> bytes:
    sql = options.pop("query", None)
    output = options.pop("default_format", "TSV")
    run(f"USE {quote(options.pop('database', 'default'), '`')}")
    settings = {name: value for name, value in options.items() if name not in IGNORED}
    try:
        if settings:
            pairs = (f"{name} = {quote(value)}" for name, value in settings.items())
            run(f"SET {', '.join(pairs)}")
        return run(insert_from_file(sql, body) if sql else body.decode(), output)
    finally:
        for name in settings:
            with contextlib.suppress(RuntimeError):
                run(f"SET {name} = DEFAULT")


class Front(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def body(self) -> bytes:
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def do_POST(self) -> None:
        options = dict(parse_qsl(urlsplit(self.path).query, keep_blank_values=True))
        body = self.body()
        try:
            with TURN:
                status, reply = 200, answer(options, body)
        except RuntimeError as error:
            status, reply = 500, str(error).encode()
        self.send_response(status)
        if status != 200 and (code := re.search(rb"Code: (\d+)", reply)):
            self.send_header("X-ClickHouse-Exception-Code", code[1].decode())
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_: object) -> None:
        pass


def main() -> None:
    ThreadingHTTPServer.request_queue_size = 128
    server = ThreadingHTTPServer(("127.0.0.1", int(PORT)), Front)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    # The engine redirects sys.stdout.
    os.write(1, b"%d\n" % server.server_port)
    os.read(0, 1)
    shutil.rmtree(DATA, ignore_errors=True)
    os._exit(0)


main()
