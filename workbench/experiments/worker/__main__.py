"""Serves one `Worker` over the descriptor that the command line names."""

import os
import sys
import threading
import time
from collections.abc import Sequence
from multiprocessing.connection import Connection

from ikp_wb.workbench.captures.model import Capture
from ikp_wb.workbench.errors import WorkbenchError
from ikp_wb.workbench.experiments.layout import Layout, Span
from ikp_wb.workbench.experiments.worker.addresses import Move, kept_free, reserve
from ikp_wb.workbench.experiments.worker.bench import Bench
from ikp_wb.workbench.experiments.worker.driver import Device
from ikp_wb.workbench.model.gpu import Gpu


class _Server:
    """A request names a method of this, or else of the bench."""

    bench: Bench | None = None
    _gpu: Device
    _moves: list[Move]

    def start(self, spans: Sequence[Span]) -> Gpu:
        """Take the GPU, and the addresses of every capture to come."""
        with kept_free(spans):
            self._gpu = Device()
        self._moves = reserve(spans)
        return self._gpu.description

    def load(self, capture: Capture, layout: Layout) -> None:
        if self.bench:
            self.bench.close()
            self.bench = None
        self.bench = Bench(self._gpu, capture, layout, self._moves)


def _serve(connection: Connection) -> None:
    server = _Server()
    while (request := connection.recv()) is not None:
        name, arguments = request
        try:
            connection.send((getattr(server if hasattr(server, name) else server.bench, name)(*arguments), None))
        except WorkbenchError as error:
            connection.send((None, (type(error), str(error), error.hint)))


def _end_with(parent: int) -> None:
    """A kernel that hangs would otherwise hold the GPU after whoever asked for it was killed."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


threading.Thread(target=_end_with, args=[int(sys.argv[2])], daemon=True).start()
_serve(Connection(int(sys.argv[1])))
