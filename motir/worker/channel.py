"""Whole messages over a socket."""

import socket

import msgspec

from motir.worker.messages import Message

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Message).decode
_HEADER = 4


class Channel:
    """On a non-blocking socket it keeps what the peer has not read, so a stuck host stalls nobody."""

    def __init__(self, sock: socket.socket) -> None:
        self.socket = sock
        self.unsent = bytearray()
        #: Whether the last read got anything, so that another might.
        self.more = False
        self._received = bytearray()
        self._buffer = memoryview(bytearray(1 << 18))

    def send(self, message: Message) -> None:
        body = _encode(message)
        self.unsent += len(body).to_bytes(_HEADER)
        self.unsent += body
        self.flush()

    def flush(self) -> None:
        try:
            while self.unsent:
                del self.unsent[: self.socket.send(self.unsent)]
        except BlockingIOError:
            pass
        except OSError:
            self.unsent.clear()  # the peer is gone, as `receive` will say

    def receive(self) -> list[Message] | None:
        """The messages that one read completes, or None once the peer is gone."""
        self.more = False
        try:
            size = self.socket.recv_into(self._buffer)
        except BlockingIOError:
            return []
        except OSError:
            return None
        if not size:
            return None
        self.more = True
        data, messages = self._received, []
        data += self._buffer[:size]
        while len(data) >= _HEADER and len(data) >= (end := _HEADER + int.from_bytes(data[:_HEADER])):
            messages.append(_decode(data[_HEADER:end]))
            del data[:end]
        return messages
