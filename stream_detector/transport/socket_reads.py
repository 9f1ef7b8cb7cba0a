"""Reading each response from the socket straight into a buffer of its size.

kafka-python reads 4 KiB at a time and copies the bytes six times, which doubles the cost of a fetch.
"""

import ssl
from typing import Any

from kafka import errors
from kafka.protocol.frame import KafkaBytes

_NOTHING_YET = (BlockingIOError, InterruptedError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


class _Frame(KafkaBytes):  # type: ignore[misc]
    """A response's bytes. Reading the rest gives a view of them, where the library's class makes a copy."""

    def read(self, nbytes: int | None = None) -> Any:
        return memoryview(self)[self.tell() :] if nbytes is None else super().read(nbytes)


class DirectReader:
    """Takes over the reading side of a connection that has no response under way."""

    def __init__(self, connection: Any) -> None:
        self._socket, self._parser = connection.transport._sock, connection.parser
        self._size = _Frame(4)
        self._frame, self._filled = self._size, 0
        connection.transport._sock_recv = self._receive
        connection.parser.receive_bytes = self._parse

    def _receive(self) -> tuple[list[_Frame], Exception | None]:
        """The responses that are complete by now. Each comes as four bytes of size, then that many bytes."""
        frames: list[_Frame] = []
        try:
            while count := self._socket.recv_into(memoryview(self._frame)[self._filled :]):
                self._filled += count
                if self._filled < len(self._frame):
                    continue
                if self._frame is self._size:
                    size = int.from_bytes(self._size)
                    self._parser._validate_frame_size(size)
                    self._frame, self._filled = _Frame(size), 0
                else:
                    frames.append(self._frame)
                    self._frame, self._filled = self._size, 0
        except _NOTHING_YET:
            return frames, None
        except (OSError, errors.KafkaError) as error:
            return [], errors.KafkaConnectionError(error)
        return [], errors.KafkaConnectionError("socket disconnected")

    def _parse(self, frames: list[_Frame]) -> list[Any]:
        return [self._parser._process_response(frame) for frame in frames]
