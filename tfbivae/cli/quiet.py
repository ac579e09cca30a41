"""Keeps TensorFlow's logs off the terminal while a command runs. The library silences nothing."""

import faulthandler
import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr

from tfbivae.cli.printing import note


@contextmanager
def only_our_messages() -> Iterator[None]:
    """Standard error gets what Python code prints, and this package's warnings and logs."""
    with ExitStack() as stack:
        if sys.stderr is sys.__stderr__:
            stack.enter_context(_without_native_stderr())
        stack.enter_context(warnings.catch_warnings())
        warnings.simplefilter("ignore")
        warnings.filterwarnings("always", category=UserWarning, module="tfbivae")
        warnings.showwarning = lambda message, *_, **__: note(str(message))

        # TensorFlow and absl add handlers of their own only when the root logger has none.
        handler = logging.StreamHandler()
        handler.addFilter(logging.Filter("tfbivae"))
        logging.root.addHandler(handler)
        stack.callback(logging.root.removeHandler, handler)
        yield


@contextmanager
def _without_native_stderr() -> Iterator[None]:
    """Discards what C++ writes to descriptor 2: some start-up lines obey no log level."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    encoding, errors = sys.stderr.encoding, sys.stderr.errors
    # It stays open, since progress bars and the fault handler may hold on to it until exit.
    terminal = open(os.dup(2), "w", 1, encoding, errors, closefd=False)  # noqa: SIM115
    faulthandler.enable(terminal)  # or a native crash would end the process without a word
    with open(os.devnull, "wb") as null:  # noqa: PTH123
        os.dup2(null.fileno(), 2)
    try:
        with redirect_stderr(terminal):
            yield
    finally:
        terminal.flush()
        os.dup2(terminal.fileno(), 2)
