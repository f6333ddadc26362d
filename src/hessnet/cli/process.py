"""How the command starts and ends: exit statuses, signals and closed pipes."""

import gc
import io
import os
import signal
import sys
import threading
from collections.abc import Sequence

from hessnet.formats.atomic import discard_drafts

_IMPORT_SECONDS = 2  # enough on a slow machine, and too short for garbage to pile up


def main() -> None:
    _postpone_collection()
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, _end_at_once)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    status = run(sys.argv[1:])
    try:
        sys.stdout.flush()
    except OSError:  # what is left in the buffer would fail again as Python ends
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    gc.freeze()  # or Python would take every library apart, object by object, as it ends
    sys.exit(status)


def run(arguments: Sequence[str]) -> int:
    """One command line, in this process. Returns the exit status."""
    from hessnet.cli.app import app

    try:
        app(list(arguments), prog_name="hessnet")
    except SystemExit as end:
        return int(end.code or 0)
    except (ValueError, MemoryError, OSError) as error:
        print(f"hessnet: {_cause(error)}", file=sys.stderr)
        return 2
    return 0


def _postpone_collection() -> None:
    """Imports make many objects and no garbage. Searching them is a fifth of a short command."""
    gc.disable()
    resuming = threading.Timer(_IMPORT_SECONDS, gc.enable)
    resuming.daemon = True
    resuming.start()


def _cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error) or "there is not enough memory"


def _end_at_once(number: int, _frame: object) -> None:
    """An exception would wait for the worker threads, and in an import would print a traceback."""
    discard_drafts()
    if os.isatty(2):
        os.write(2, b"\x1b[?25h\n")  # the progress bar hides the cursor
    os._exit(128 + number)
