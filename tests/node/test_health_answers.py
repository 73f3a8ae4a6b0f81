"""Which answers an HTTP check takes."""

import pytest

from support.supervision import HTTP_CHECK

pytestmark = pytest.mark.heavy

# Sends the parts of the answer one by one.
SERVER = """
import socket, time
listener = socket.create_server(("127.0.0.1", 80))
while True:
    with listener.accept()[0] as client:
        client.recv(4096)
        try:
            for part in {parts!r}:
                client.sendall(part.encode())
                time.sleep(0.01)
        except OSError:
            pass
"""
HINTS = "HTTP/1.1 103 Early Hints\r\nLink: </style.css>\r\n\r\n"


def serve(node, parts):
    node.write("/srv/server.py", SERVER.format(parts=parts))
    return node.tenant("acme", HTTP_CHECK, ["/usr/bin/python3", "/srv/server.py"]).start("--log-level=debug")


@pytest.mark.parametrize(
    "parts",
    [
        pytest.param(["HTTP/1.1 200", "\r\n\r\n"], id="no reason"),
        pytest.param([f"HTTP/1.1 200 OK\r\nSet-Cookie: {'x' * 9000}\r\n\r\n"], id="9 KB"),
        pytest.param([f"HTTP/1.1 200 OK\r\nSet-Cookie: {'x' * 65000}\r\n\r\n"], id="65 KB"),
        pytest.param([HINTS, "HTTP/1.1 100\r\n\r\nHTTP/1.1 2", "04\r\n\r\n"], id="interim"),
    ],
)
def test_an_unusual_answer_passes(node, parts):
    serve(node, parts).wait_ready(15)


@pytest.mark.parametrize(
    "parts, reason",
    [
        pytest.param([HINTS + "HTTP/1.1 503\r\n\r\n"], "status 503", id="interim"),
        pytest.param(["HTTP/1.1 101 Switching Protocols\r\n\r\n"], "status 101", id="switch"),
        pytest.param([f"HTTP/1.1 200 OK\r\nSet-Cookie: {'x' * 66000}\r\n\r\n"], "larger than 64 KiB", id="66 KB"),
        pytest.param([HINTS * 2000], "larger than 64 KiB", id="endless"),
        pytest.param(["SSH-2.0-OpenSSH\r\n"], "is not HTTP", id="other"),
    ],
)
def test_a_bad_answer_fails_with_its_reason(node, parts, reason):
    serve(node, parts).launcher.wait_output(reason, 15)
