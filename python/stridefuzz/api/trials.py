"""Runs experiments that may crash or hang, in a process that is started again without each one that has ended it."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import multiprocessing
import signal
import traceback
from typing import Any, Callable, TypeVar

from stridefuzz.api.outcomes import CannotJudge
from stridefuzz.worker.device import device

Result = TypeVar("Result")


@dataclasses.dataclass
class Failure:
    words: str
    error: Exception | None = None  # None if the process ended


class Trials:
    """The same experiments must come in the same order each time."""

    def __init__(self, fatal: dict[int, str], announce: Callable[[int], object], seconds: float) -> None:
        self.fatal = fatal
        self.announce = announce
        self.seconds = seconds
        self.numbers = itertools.count()

    def attempt(self, experiment: Callable[[], Result]) -> Result | Failure:
        number = next(self.numbers)
        if number in self.fatal:
            return Failure(self.fatal[number])
        self.announce(number)
        signal.setitimer(signal.ITIMER_REAL, self.seconds)
        try:
            return experiment()
        except Exception as error:
            return Failure(f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:200]}", error)
        finally:
            device.synchronize()
            signal.setitimer(signal.ITIMER_REAL, 0)


def report_study(study: Callable[[Trials], object], pipe: Any, fatal: dict[int, str], seconds: float) -> None:
    """In the process that runs the experiments."""
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    try:
        pipe.send([study(Trials(fatal, pipe.send, seconds))])
    except CannotJudge as error:
        pipe.send(error)
    except Exception:
        pipe.send(traceback.format_exc(limit=-3))


def with_trials(start: Callable[[Any, Any, dict[int, str]], Callable[[], str]], title: str) -> Any:
    """`start` gets both ends of a pipe, and the experiments to leave out. It gives what waits for its process."""
    fatal: dict[int, str] = {}
    while True:
        ours, theirs = multiprocessing.Pipe()
        with theirs:
            wait = start(ours, theirs, fatal)
        message: Any = None
        with ours, contextlib.suppress(EOFError, ConnectionError):
            while message is None or isinstance(message, int):
                message = ours.recv()
        ending = wait()
        if isinstance(message, list):
            return message[0]
        if isinstance(message, int):
            fatal[message] = "it does not return" if ending == "SIGALRM" else f"the process ends with {ending}"
        elif isinstance(message, CannotJudge):
            raise message
        else:
            outcome = f"fails:\n{message}" if message else f"ends the process with {ending}"
            raise CannotJudge(f"on contiguous copies of its arguments, {title} {outcome}")
