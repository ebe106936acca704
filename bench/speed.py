"""Speed and reach, as ratios to baselines that are measured in the same run."""

import sys
from collections.abc import Iterator
from pathlib import Path

import reach
from runs import BIN, Row, Summary, calls, output_of, scratch, stridefuzz

HERE = Path(__file__).parent
SWEEP_SHARDS = 7
SECONDS = 120
INDUCTOR_SECONDS = 240
INDUCTOR_PROGRAMS = 96


def baseline(*command: object, environment: dict[str, str] | None = None) -> float:
    count, seconds = output_of(*command, environment=environment)
    return int(count) / float(seconds)


def rate(summary: Summary) -> float:
    return calls(summary) / float(summary["cpu_seconds"])


def campaign(seed: int, *options: object, seconds: int = SECONDS) -> Summary:
    return stridefuzz("fuzz", "--jobs", 1, "--seconds", seconds, "--seed", seed, *options)


def ruled(seed: int) -> Iterator[Row]:
    run = campaign(seed)
    bare = baseline(BIN / "bare_libtorch", "fuzz", 100_000)
    yield "calls a CPU second: ops with a rule, against bare libtorch", rate(run), bare
    yield "  seconds, against --seconds", run["seconds"], SECONDS


def jobs(seed: int) -> Iterator[Row]:
    one, two = (stridefuzz("fuzz", "--jobs", count, "--seconds", SECONDS, "--seed", seed) for count in (1, 2))
    yield "calls a second: two jobs, against one", calls(two) / two["seconds"], calls(one) / one["seconds"]


def sweep(_seed: int) -> Iterator[Row]:
    run = stridefuzz("sweep", "--jobs", 1, "--shard", f"1/{SWEEP_SHARDS}")
    bare = baseline(BIN / "bare_libtorch", "sweep", SWEEP_SHARDS)
    yield "calls a CPU second: sweep, against bare libtorch", rate(run), bare


def twins(seed: int) -> Iterator[Row]:
    reach.record_opinfo()
    run = campaign(seed, "--ops", ",".join(output_of(BIN / "bare_libtorch", "ops")))
    bare = baseline(BIN / "bare_libtorch", "twins", 300_000)
    yield "calls a CPU second: ops without a rule, against bare call and twin", rate(run), bare
    yield "  seconds, against --seconds", run["seconds"], SECONDS


def python(seed: int) -> Iterator[Row]:
    for target in ("fake", "decomp"):
        run = campaign(seed, "--target", target)
        with scratch() as folder:
            environment = {"UNCHECKED_FOLDER": folder}
            options = ("--target", target, "--seed", seed, "--runs", 1500, "--load", HERE / "unchecked.py")
            stridefuzz("fuzz", *options, environment=environment)
            environment["PYTHONPATH"] = str(HERE.parent / "python")
            unchecked = baseline(sys.executable, HERE / "unchecked.py", environment=environment)
        yield f"calls a CPU second: {target}, against Python unchecked", rate(run), unchecked
        yield "  seconds, against --seconds", run["seconds"], SECONDS


def inductor(seed: int) -> Iterator[Row]:
    run = campaign(seed, "--target", "inductor", "--against", sys.executable, seconds=INDUCTOR_SECONDS)
    with scratch() as folder:
        options = ("--target", "inductor", "--seed", seed, "--jobs", 1, "--load", HERE / "unbatched.py")
        for runs in (INDUCTOR_PROGRAMS, 0):  # the first records, and the second times, each with a cold cache
            stridefuzz("fuzz", *options, "--runs", runs, environment={"UNBATCHED_FOLDER": folder})
        alone = float(Path(folder, "rate").read_text())
    yield "calls a CPU second: a gate on inductor, against a compile for each program", rate(run), alone
    yield "  seconds, against --seconds", run["seconds"], INDUCTOR_SECONDS


PARTS = {part.__name__: part for part in (ruled, jobs, sweep, twins, python, inductor, reach.blocks)}


def main(parts: list[str], seed: int) -> None:
    print(f"{'':<70}{'this':>11}{'against':>11}{'ratio':>7}", flush=True)
    for part in parts or PARTS:
        for what, own, other in PARTS[part](seed):
            print(f"{what:<70}{own:>11,.1f}{other:>11,.1f}{own / other:>7.2f}", flush=True)
