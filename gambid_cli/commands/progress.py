"""What a person sees while waiting."""

import logging
import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Any

COMPILING = "Compiling for this processor. This happens once; later runs start at once."


class Progress:
    def __init__(self, bar: Any = None) -> None:
        self._bar = bar
        self._lock = threading.Lock()

    def advance(self, amount: float) -> None:
        if self._bar is not None:
            with self._lock:
                self._bar.update(min(amount, self._bar.total - self._bar.n))

    def aside(self) -> AbstractContextManager[object]:
        """Clear the bar while a line is printed."""
        return nullcontext() if self._bar is None else self._bar.external_write_mode(file=sys.stderr)


@contextmanager
def progress(total: float, quiet: bool = False) -> Iterator[Progress]:
    """On stderr: a bar for `total` units of work if it is a terminal, and a word when the wait is for the compiler."""
    with ExitStack() as stack:
        shown = Progress(stack.enter_context(_bar(total)) if not quiet and sys.stderr and sys.stderr.isatty() else None)
        if not quiet:
            logger, notice = logging.getLogger("gambid_cli.core.jit"), _CompileNotice(shown)
            logger.setLevel(logging.INFO)
            logger.addHandler(notice)
            stack.callback(logger.removeHandler, notice)
        yield shown


def _bar(total: float) -> Any:
    from tqdm import tqdm

    tqdm.monitor_interval = 0  # No helper thread: the process may fork.
    tqdm.set_lock(threading.RLock())  # The default lock needs a writable /dev/shm.
    layout = "{percentage:3.0f}%|{bar}| {elapsed}, {remaining} left"
    return tqdm(total=total, bar_format=layout, leave=False, dynamic_ncols=True, miniters=0, smoothing=0.1)


class _CompileNotice(logging.Handler):
    def __init__(self, shown: Progress) -> None:
        super().__init__()
        self._shown: Progress | None = shown

    def emit(self, record: logging.LogRecord) -> None:
        if self._shown and sys.stderr:
            with self._shown.aside():
                print(COMPILING, file=sys.stderr, flush=True)
        self._shown = None
