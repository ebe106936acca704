"""Finds the instruction set of Inductor's kernels. Its probes and headers take half a minute, so they are cached."""

from __future__ import annotations

import contextlib
import hashlib
import importlib.util
import os
import shutil
from pathlib import Path
from typing import Any, Sequence

from stridefuzz import caches


def key_of_probes(cache: Path) -> Path:
    """Without importing torch, which takes seconds."""
    spec = importlib.util.find_spec("torch")
    package = Path(spec.origin or "" if spec else "")
    build = repr([str(package), package.stat().st_mtime_ns, os.environ.get("CXX")])
    return cache / hashlib.sha256(build.encode()).hexdigest()[:12]


def cache_headers(codecache: Any, own: Path, cache: Path) -> None:
    """Inductor would keep its precompiled headers in the user's own cache, and trust any file that it finds there."""
    if not hasattr(codecache, "_HEADER_DIR"):
        return  # this release precompiles none
    vars(codecache).update(_HEADER_DIR=str(own), _HEADER_LOCK_DIR=str(own / "locks"))
    build = codecache._worker_compile_cpp

    def build_or_link(lock: str, builders: Sequence[Any]) -> None:
        header = Path(builders[-1].get_target_file_path())
        is_wanted = own in header.parents and not header.exists()
        kept = caches.find(cache / header.name) if is_wanted else None
        if kept:
            with contextlib.suppress(FileExistsError):
                header.symlink_to(kept)
        build(lock, builders)
        if is_wanted and not kept:
            with contextlib.suppress(OSError):  # the cache may be read-only
                caches.keep(header, cache / header.name)

    codecache._worker_compile_cpp = build_or_link


def instruction_set(cache: Path) -> str:
    """Before anything else is compiled. Inductor names each file by all that it depends on, so none can be stale."""
    codecache = importlib.import_module("torch._inductor.codecache")
    picker = codecache if hasattr(codecache, "pick_vec_isa") else importlib.import_module("torch._inductor.cpu_vec_isa")
    own = Path(os.environ["TORCHINDUCTOR_CACHE_DIR"])
    cache_headers(codecache, own / "headers", cache / "headers")
    kept = caches.find(key_of_probes(cache))
    if kept:
        shutil.copytree(kept, own, dirs_exist_ok=True)
    picked = picker.pick_vec_isa()
    if not kept:
        with contextlib.suppress(OSError):  # another run may get there first, or the cache may be read-only
            caches.keep(own, key_of_probes(cache))
    return str(picked) if picked else "scalar"


def fill_cache(cache: Path) -> None:
    """For a process that may only read it."""
    if caches.find(key_of_probes(cache)) is None:
        import torch

        instruction_set(cache)
        torch.compile(torch.neg)(torch.ones(40))
