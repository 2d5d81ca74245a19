"""What a person at a terminal sees while waiting. Without a terminal there is nothing."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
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
    """A bar on stderr for `total` units of work, and a word when the wait is for the compiler."""
    if quiet or not (sys.stderr and sys.stderr.isatty()):
        yield Progress()
        return
    from tqdm import tqdm

    tqdm.monitor_interval = 0  # No helper thread: the process may fork.
    tqdm.set_lock(threading.RLock())  # The default lock needs a writable /dev/shm.
    layout = "{percentage:3.0f}%|{bar}| {elapsed}, {remaining} left"
    with (
        tqdm(total=total, bar_format=layout, leave=False, dynamic_ncols=True, miniters=0, smoothing=0.1) as bar,
        _on_first_compilation(lambda: bar.write(COMPILING, file=sys.stderr)),
    ):
        yield Progress(bar)


def _on_first_compilation(announce: Callable[[], None]) -> AbstractContextManager[object]:
    from numba.core import event

    class Listener(event.Listener):
        announced = False

        def on_start(self, started: object) -> None:
            if not self.announced:
                self.announced = True
                announce()

        def on_end(self, ended: object) -> None:
            pass

    return event.install_listener("numba:compile", Listener())
