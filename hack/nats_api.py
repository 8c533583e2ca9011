"""JSON requests to a NATS server on loopback, for scripts that run with no package installed."""

import json
import socket
from typing import Any
from urllib.parse import urlsplit

from common import StepError


class NatsApi:
    def __init__(self, url: str) -> None:
        self.address = ("127.0.0.1", urlsplit(url).port or 4222)

    def request(self, subject: str, body: dict[str, Any]) -> dict[str, Any]:
        payload = json.dumps(body)
        with socket.create_connection(self.address, timeout=30) as connection, connection.makefile("rb") as replies:
            commands = ['CONNECT {"verbose":false}', "SUB reply 1", f"PUB {subject} reply {len(payload)}", payload, ""]
            connection.sendall("\r\n".join(commands).encode())
            for line in replies:
                if line.startswith(b"MSG "):
                    return dict(json.loads(replies.read(int(line.split()[-1]))))
        raise StepError(f"NATS did not answer on {subject}")
