"""Messages to and from the harness: a length, JSON, a zero byte, and raw bytes that the JSON points into."""

from __future__ import annotations

import json
import socket
import struct
from typing import Any, Dict

Json = Dict[str, Any]


class Wire:
    def __init__(self, peer: socket.socket) -> None:
        self.peer = peer
        self.received = memoryview(b"")
        self.attached = bytearray()

    def _read(self, count: int) -> bytearray:
        data = bytearray(count)
        rest = memoryview(data)
        while rest:
            got = self.peer.recv_into(rest)
            if got == 0:
                raise EOFError
            rest = rest[got:]
        return data

    def receive(self) -> Json:
        (size,) = struct.unpack("I", self._read(4))
        data = self._read(size)
        end = data.index(0)
        self.received = memoryview(data)[end + 1 :]
        message: Json = json.loads(data[:end])
        return message

    def bytes_at(self, span: list[int]) -> memoryview:
        return self.received[span[0] : span[0] + span[1]]

    def attach(self, data: bytes) -> list[int]:
        """Adds bytes to the next message, and says where they will be."""
        self.attached += data
        return [len(self.attached) - len(data), len(data)]

    def send(self, message: Json) -> None:
        attached, self.attached = self.attached, bytearray()
        self.interject(message, attached)

    def interject(self, message: Json, attached: bytes | bytearray = b"") -> None:
        """What has been attached stays for the next message."""
        data = json.dumps(message).encode() + b"\0" + attached
        self.peer.sendall(struct.pack("I", len(data)) + data)
