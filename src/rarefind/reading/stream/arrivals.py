"""The whole lines of a pipe, as soon as they are there."""

import codecs
import threading
import time
from collections.abc import Iterator
from queue import Empty, Queue
from typing import IO

from rarefind.reading.file import LONGEST_LINE

READ_BYTES = 2**16  # what a pipe holds on Linux
MOST_READS = 64  # that wait to be taken together; then the writer has to wait, which bounds the memory
TICK_SECONDS = 0.02  # a fifth of the time in which a row is to be answered


class Arrivals:
    """Yields runs of whole lines as UTF-8, and an empty run whenever nothing has come for a moment.

    A thread does the waiting, since Windows cannot poll a pipe. What comes while the caller works makes one run, so a
    slow stream goes line by line and a fast one in large blocks. `source` should be unbuffered.
    """

    def __init__(self, source: IO[bytes], encoding: str | None = None) -> None:
        self._source = source
        self._decoder = codecs.getincrementaldecoder(encoding)("surrogateescape") if encoding else None
        self._reads: Queue[bytes | Exception] = Queue(MOST_READS)
        self.is_stopped = False

    def stop(self) -> None:
        """End after the present run, without a line that is still incomplete. A signal's handler may call it."""
        self.is_stopped = True

    def __iter__(self) -> Iterator[bytes]:
        threading.Thread(target=self._read, name="rarefind-input", daemon=True).start()
        partial = bytearray()
        is_open = True
        while is_open and not self.is_stopped:
            data, is_open = self._taken()
            if self._decoder:
                data = self._decoder.decode(data, final=not is_open).encode(errors="surrogateescape")
            end = data.rfind(b"\n") + 1 if is_open else len(data)
            lines = b""
            if end or not is_open:
                lines = b"".join([partial, memoryview(data)[:end]])
                partial.clear()
            if len(partial) < LONGEST_LINE:  # no reader takes so long a line, so its rest need not be held
                partial += data[end:]
            yield lines

    def _taken(self) -> tuple[bytes, bool]:
        """All that has come, and whether more may."""
        try:
            reads = [self._reads.get(timeout=TICK_SECONDS)]
        except Empty:
            return b"", True
        reads += [self._reads.get_nowait() for _ in range(self._reads.qsize())]
        if isinstance(reads[-1], Exception):
            raise reads[-1]
        return b"".join(reads), bool(reads[-1])  # type: ignore[arg-type]

    def _read(self) -> None:
        try:
            while (data := self._source.read(READ_BYTES)) != b"":
                if data is None:  # the program that made the pipe has set it not to block
                    time.sleep(TICK_SECONDS)
                else:
                    self._reads.put(data)
            self._reads.put(b"")
        except Exception as error:  # the caller would otherwise wait for ever
            self._reads.put(error)
