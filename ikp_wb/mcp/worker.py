"""The process that holds the open targets. It reads questions on standard input, and answers on standard output."""

import gc
import os
import signal
import sys
from pathlib import Path

from msgspec import json

from ikp_wb.mcp.messages import Answered, Progressed, Question, Reply
from ikp_wb.mcp.questions import reply_to
from ikp_wb.mcp.settings import Settings
from ikp_wb.mcp.sizing import error_text
from ikp_wb.mcp.targets import Targets


def main() -> None:
    # Unwinding stops nvdisasm, and removes unpacked files.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    gc.set_threshold(100_000, 4, 4)
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Whatever a library prints is no reply.

    def send(reply: Reply) -> None:
        replies.write(json.encode(reply) + b"\n")
        replies.flush()

    targets = Targets(json.decode(sys.argv[1], type=Settings), lambda *step: send(Progressed(*step)))
    for line in sys.stdin.buffer:
        question: Question = json.decode(line, type=Question)
        try:
            text, is_error = reply_to(question, targets), False
        except Exception as error:
            text, is_error = error_text(error), True
        send(Answered(text, is_error, _resident_bytes()))


def _resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


if __name__ == "__main__":
    main()
