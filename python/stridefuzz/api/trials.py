"""Runs experiments that may crash or hang, in a fork that is started again without each one that has ended it."""

from __future__ import annotations

import dataclasses
import itertools
import multiprocessing
import signal
from typing import Any, Callable, TypeVar

from stridefuzz.api.forking import ending_of
from stridefuzz.worker.hub import in_child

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
            signal.setitimer(signal.ITIMER_REAL, 0)


def with_trials(study: Callable[[Trials], Result], seconds: float) -> Result:
    fatal: dict[int, str] = {}
    while True:
        ours, theirs = multiprocessing.Pipe()

        def run(pipe: Any = theirs) -> None:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            try:
                pipe.send([study(Trials(fatal, pipe.send, seconds))])
            except Exception as error:
                pipe.send(error)

        with theirs:
            pid = in_child(run)
        message: Any = None
        with ours:
            try:
                while message is None or isinstance(message, int):
                    message = ours.recv()
            except EOFError:
                pass
        ending = ending_of(pid)
        if isinstance(message, list):
            result: Result = message[0]
            return result
        if isinstance(message, Exception):
            raise message
        if message is None:
            raise RuntimeError(f"the process ends with {ending}")
        fatal[message] = "it does not return" if ending == "SIGALRM" else f"the process ends with {ending}"
