"""A Flask app that knows nothing of OpenTelemetry. It calls itself once for each order, and ends."""

import logging
import sys
import threading

import requests
from flask import Flask
from werkzeug.serving import make_server

app = Flask("shop")
log = logging.getLogger("orders")
log.setLevel(logging.INFO)


@app.get("/orders/<int:order>")
def get_order(order: int) -> tuple[str, int]:
    log.info("looking up order %d ☕", order, extra={"order": order})
    try:
        if order % 10 == 0:
            raise LookupError("out of stock")
    except LookupError:
        log.exception("order %d failed", order, extra={"order": order})
        return "failed", 500
    return "found", 200


server = make_server("127.0.0.1", 0, app)
serving = threading.Thread(target=server.serve_forever)
serving.start()
log.info("listening")
with requests.Session() as session:
    # A proxy in the environment is not for calls to ourselves.
    session.trust_env = False
    for number in range(1, int(sys.argv[1]) + 1):
        session.get(f"http://127.0.0.1:{server.port}/orders/{number}", timeout=60)
server.shutdown()
serving.join()
