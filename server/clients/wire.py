"""Requests that no client library would send."""

import http.client
import json
import socket
from contextlib import closing, suppress
from urllib.parse import urlparse

from serving import ROOT

UPLOAD = b"POST /v1/audio/transcriptions HTTP/1.1\r\nHost: localhost\r\n"
FORM = b"Content-Type: multipart/form-data; boundary=b\r\n"
FIELD = b'--b\r\nContent-Disposition: form-data; name="file"\r\n\r\n'
EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
TOY_EMBEDDER = ROOT / "tests/fixtures/stacks/modules-hf"


def connect(address):
    return socket.create_connection((urlparse(address).hostname, urlparse(address).port), 60)


def last_words(address, request):
    with connect(address) as connection:
        connection.sendall(request)
        return connection.makefile("rb").read().decode()


def exchange(url, route, body=None, headers=None, method=None):
    """Return the status, the headers and the text of the reply."""
    data = json.dumps(body).encode() if isinstance(body, dict) else body
    with closing(http.client.HTTPConnection(urlparse(url).netloc, timeout=600)) as connection:
        connection.request(method or ("POST" if data else "GET"), route, data, headers or {})
        reply = connection.getresponse()
        return reply.status, reply.headers, reply.read().decode()


def unfinished_upload(size):
    return UPLOAD + FORM + b"Content-Length: %d\r\n\r\n" % (size + 1000) + FIELD + bytes(size)


def unfinished_json(route, size):
    head = f"POST {route} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {size + 1000}\r\n\r\n"
    return head.encode() + b'{"input": "' + b"a" * size


def stall(address, request):
    """Send the start of a request, and return its connection."""
    connection = connect(address)
    # It may be refused midway.
    with suppress(ConnectionError):
        connection.sendall(request)
    return connection
