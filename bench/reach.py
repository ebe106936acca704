"""What guidance by blocks gains: more of libtorch."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from runs import Row, stridefuzz


def record_opinfo() -> None:
    """It is cached, and so off the clock of later runs."""
    stridefuzz("fuzz", "--ops", "gelu", "--runs", 1)


def blocks(seed: int) -> Iterator[Row]:
    """The two run side by side, each with one job."""

    def reached(*options: str) -> float:
        summary = stridefuzz("fuzz", "--ops", "all", "--jobs", 1, "--seed", seed, "--seconds", 300, *options)
        return float(summary["targets"][0]["blocks"])

    record_opinfo()
    with ThreadPoolExecutor(2) as pool:
        guided, blind = pool.submit(reached), pool.submit(reached, "--blind")
    yield "blocks in five minutes, guided against blind", guided.result(), blind.result()
