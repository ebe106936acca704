"""What guidance by blocks gains: more of libtorch, and faults that lie deep in a kernel."""

import statistics
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from runs import BIN, Row, Summary, stridefuzz

NESTED_FAULTS = ("channels", "tile", "axis", "bias", "volume")
MOST_SECONDS = 60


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


def nested(seed: int) -> Iterator[Row]:
    """A campaign that misses its fault counts with the time that it had."""

    def campaign(fault: str, *options: str) -> Summary:
        ops = ("--load", BIN / "libnested_faults.so", "--ops", f"nested::held_out_{fault}")
        return stridefuzz("fuzz", *ops, "--jobs", 1, "--seed", seed, "--seconds", MOST_SECONDS, "--fail-fast", *options)

    times = []
    for fault in NESTED_FAULTS:
        with ThreadPoolExecutor(2) as pool:
            blind, guided = pool.submit(campaign, fault, "--blind"), pool.submit(campaign, fault)
        runs = {"blind": blind.result(), "guided": guided.result()}
        times.append((blind.result()["seconds"], guided.result()["seconds"]))
        yield f"  {fault}" + "".join(f"; {way} misses it" for way, run in runs.items() if run["exit"] != 1), *times[-1]
    slow, fast = map(statistics.geometric_mean, zip(*times, strict=True))
    yield "seconds to a nested fault, blind against guided, geometric mean", slow, fast
