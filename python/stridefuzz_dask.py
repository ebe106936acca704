#!/usr/bin/env python3
"""Runs the shards of a sweep or a campaign on Dask workers, which need stridefuzz but no shared file system."""

import argparse
import io
import json
import random
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import cloudpickle
from distributed import Client, as_completed


def pack(folder: Path) -> bytes:
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz", compresslevel=1) as tar:
        if folder.is_dir():
            tar.add(folder, ".")
    return archive.getvalue()


def unpack(archive: bytes, folder: Path) -> None:
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        tar.extractall(folder, filter="data")


def run_shard(command: list[str], corpus: bytes) -> bytes:
    """On a worker. Gives the shard's folder."""
    with tempfile.TemporaryDirectory(prefix="stridefuzz-shard-") as scratch:
        unpack(corpus, Path(scratch, "corpus"))
        out = Path(scratch, "out")
        # The shard must not outlive a worker that is killed.
        tied = ["setpriv", "--pdeathsig", "KILL"] if shutil.which("setpriv") else []
        done = subprocess.run(
            [*tied, *command, "--corpus", "corpus", "--out", out],
            cwd=scratch,
            capture_output=True,
            text=True,
            check=False,
        )
        if not (out / "summary.json").exists():
            raise RuntimeError(f"exit status {done.returncode}: {done.stderr[-2000:].strip()}")
        if command[-1] == "1/1" and Path(scratch, "corpus").exists():  # a lone shard writes to the corpus itself
            Path(scratch, "corpus").rename(out / "corpus")
        return pack(out)


def launch(
    client: Client,
    args: list[str],
    out: Path,
    *,
    shards: int,
    rounds: int = 1,
    corpus: Path | None = None,
    seed: int | None = None,
    program: str = "stridefuzz",
    worker_program: str | None = None,
) -> int:
    """`args` is a stridefuzz command, such as ["fuzz", "--seconds", "600"]. Gives merge's exit code."""
    if __name__ != "__main__":
        cloudpickle.register_pickle_by_value(sys.modules[__name__])
    first_seed = random.getrandbits(31) if seed is None else seed
    if (out / "summary.json").exists() and json.loads((out / "summary.json").read_text()).get("parts"):
        raise FileExistsError(
            f"{out} holds an earlier run; name another folder, and give {out / 'corpus'} as the corpus"
        )
    folders = [corpus] if corpus is not None and any(corpus.glob("*")) else []
    code = 0
    for number in range(1 if args[0] == "sweep" else rounds):
        # The task carries the corpus itself, so that Dask can run it anew after losing any worker.
        inputs = pack(out / "corpus" if number > 0 or corpus is None else corpus)
        command = [
            worker_program or program,
            *args,
            *([] if args[0] == "sweep" else ["--seed", str(first_seed + number)]),
        ]
        futures = {
            client.submit(run_shard, [*command, "--shard", f"{index}/{shards}"], inputs, pure=False, retries=1): index
            for index in range(1, shards + 1)
        }
        for future in as_completed(futures):
            folders.append(out / "shards" / f"round-{number + 1}-shard-{futures[future]}")
            try:
                unpack(future.result(), folders[-1])
                print(f"round {number + 1}: shard {futures[future]}/{shards} is in", flush=True)
            except Exception as error:
                print(
                    f"round {number + 1}: shard {futures[future]}/{shards} failed: {error}", file=sys.stderr, flush=True
                )
            future.release()
        code = subprocess.run([program, "merge", *folders, "--out", out], check=False).returncode
    return code


def main() -> int:
    beside = Path(__file__).with_name("stridefuzz")
    parser = argparse.ArgumentParser(prog="stridefuzz-dask", description=__doc__)
    parser.add_argument("--scheduler", required=True, metavar="ADDRESS")
    parser.add_argument("--shards", type=int, required=True)
    parser.add_argument("--rounds", type=int, default=1, help="between which a campaign's corpus is exchanged")
    parser.add_argument("--corpus", type=Path, help="to start from; the result is in OUT/corpus")
    parser.add_argument("--seed", type=int, help="of the first round")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--program", default=str(beside) if beside.exists() else "stridefuzz", help="stridefuzz here")
    parser.add_argument("--worker-program", help="stridefuzz on the workers, if it is elsewhere there")
    parser.add_argument("command", choices=["fuzz", "sweep"])
    parser.add_argument("args", nargs=argparse.REMAINDER, help="the command's own options")
    options = parser.parse_args()
    if options.shards < 1 or options.rounds < 1:
        parser.error("--shards and --rounds: expected a number above 0")
    try:
        with Client(options.scheduler) as client:
            return launch(
                client,
                [options.command, *options.args],
                options.out,
                shards=options.shards,
                rounds=options.rounds,
                corpus=options.corpus,
                seed=options.seed,
                program=options.program,
                worker_program=options.worker_program,
            )
    except OSError as error:
        print(f"stridefuzz-dask: {error}", file=sys.stderr)
        return 2 if isinstance(error, FileExistsError) else 3


if __name__ == "__main__":
    raise SystemExit(main())
