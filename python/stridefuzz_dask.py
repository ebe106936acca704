#!/usr/bin/env python3
"""Runs the shards of a sweep or a campaign on Dask workers, which need stridefuzz but no shared file system."""

from __future__ import annotations

import argparse
import collections
import io
import os
import random
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

if TYPE_CHECKING:
    from distributed import Client

# Their values are files or folders, which the workers need too.
OPTIONS_WITH_PATHS = ("--load", "--known", "--samples")


def pack(folder: Path) -> bytes:
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as packed:
        for path in folder.rglob("*"):
            packed.write(path, path.relative_to(folder))
    return archive.getvalue()


def unpack(archive: bytes, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    zipfile.ZipFile(io.BytesIO(archive)).extractall(folder)


def split_options(args: list[str]) -> list[str]:
    """With `--load=x` as `--load x`."""
    return [part for arg in args for part in (arg.split("=", 1) if arg.startswith("--") else [arg])]


def files_named_by(command: list[str]) -> dict[int, tuple[Path, bytes]]:
    """By position. A path that is not here is left for the workers to have."""
    paths = {i: Path(arg) for i, arg in enumerate(command) if command[i - 1] in OPTIONS_WITH_PATHS and arg != "none"}
    return {
        i: (path.absolute(), pack(path) if path.is_dir() else path.read_bytes())
        for i, path in paths.items()
        if command[i] and path.exists()
    }


def place_file(path: Path, contents: bytes, folder: Path, is_folder: bool) -> Path:
    """A worker that has the same file uses its own, since that may need others beside it."""
    if is_folder:
        unpack(contents, folder)
        return folder
    if path.is_file() and path.read_bytes() == contents:
        return path
    folder.mkdir()
    (folder / path.name).write_bytes(contents)
    return folder / path.name


def run_shard(command: list[str], corpus: bytes, files: dict[int, tuple[Path, bytes]], slots: dict[str, int]) -> bytes:
    """On a worker. `slots` are the shards that each host may run at once. Gives the shard's folder."""
    from distributed import get_worker

    with tempfile.TemporaryDirectory(prefix="stridefuzz-shard-") as scratch:
        unpack(corpus, Path(scratch, "corpus"))
        is_alone = command[-1] == "1/1"
        command = list(command)
        for i, (path, contents) in files.items():
            command[i] = str(place_file(path, contents, Path(scratch, f"file-{i}"), command[i - 1] == "--known"))
        if "--jobs" not in command and "--runs" not in command:
            cores = len(os.sched_getaffinity(0))
            sharing = slots.get(urlsplit(get_worker().address).hostname or "", cores)
            command += ["--jobs", str(max(1, cores // sharing))]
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
        if is_alone:  # a lone shard writes to the corpus itself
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
    import cloudpickle
    from distributed import as_completed

    if __name__ != "__main__":
        cloudpickle.register_pickle_by_value(sys.modules[__name__])
    first_seed = random.getrandbits(31) if seed is None else seed
    for path in (out / "summary.json", out / "earlier-summary.json", out / "shards"):
        if path.exists():
            raise FileExistsError(
                f"{path} is in the way; name another folder, and to go on from a run give its corpus/ as the corpus"
            )
    args = split_options(args)
    files = files_named_by([program, *args])
    folders = [corpus] if corpus is not None and any(corpus.glob("*")) else []
    code = 0
    for number in range(1 if args[0] == "sweep" else rounds):
        # If this is killed, an earlier round may not pass for its result.
        if (out / "summary.json").exists():
            (out / "summary.json").rename(out / "earlier-summary.json")
        threads: collections.Counter[str] = collections.Counter()
        for address, count in client.nthreads().items():
            threads[urlsplit(address).hostname or ""] += count
        slots = {host: min(count, shards) for host, count in threads.items()}
        # The task carries the corpus itself, so that Dask can run it anew after losing any worker.
        inputs = pack(out / "corpus" if number > 0 or corpus is None else corpus)
        command = [
            worker_program or program,
            *args,
            *([] if args[0] == "sweep" else ["--seed", str(first_seed + number)]),
        ]
        futures = {
            client.submit(
                run_shard, [*command, "--shard", f"{index}/{shards}"], inputs, files, slots, pure=False, retries=1
            ): index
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
        from distributed import Client
    except ImportError:
        print("stridefuzz-dask: this needs Dask: pip install distributed", file=sys.stderr)
        return 3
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
