"""Keeps a file or a folder under a name that holds its checksum, so that one which is damaged is never used."""

from __future__ import annotations

import contextlib
import glob
import shutil
import tempfile
import zlib
from pathlib import Path

BLOCK_BYTES = 1 << 20


def checksum_of(path: Path) -> str:
    checksum = 0
    for file in sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]:
        checksum = zlib.crc32(bytes(file.relative_to(path)), checksum)
        with file.open("rb") as stream:
            while block := stream.read(BLOCK_BYTES):
                checksum = zlib.crc32(block, checksum)
    return f"{checksum:08x}"


def name_for(key: Path, checksum: str) -> Path:
    return key.with_name(f"{key.stem}.{checksum}{key.suffix}")


def entries_under(key: Path) -> list[Path]:
    return sorted(key.parent.glob(name_for(Path(glob.escape(key.name)), "[0-9a-f]" * 8).name))


def discard(entry: Path) -> None:
    """Another run may be quicker, or the cache may be read-only."""
    with contextlib.suppress(OSError):
        shutil.rmtree(entry) if entry.is_dir() else entry.unlink()


def find(key: Path) -> Path | None:
    """What is kept under the key, if it is intact."""
    for entry in entries_under(key):
        with contextlib.suppress(OSError):
            if entry == name_for(key, checksum_of(entry)):
                return entry
        discard(entry)
    return None


def keep(made: Path, key: Path) -> Path:
    """Copies it into the cache, where it appears whole or not at all."""
    key.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=key.parent) as scratch:
        copy = Path(scratch, key.name)
        shutil.copytree(made, copy) if made.is_dir() else shutil.copy(made, copy)
        return copy.replace(name_for(key, checksum_of(copy)))
