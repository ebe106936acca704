"""How a job's memory grows with time."""

import threading
import time
from pathlib import Path

from runs import scratch, stridefuzz


def job_mebibytes(corpus: str) -> int:
    """Of the fuzzer process that works on this corpus."""
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if f"{corpus}/evolving/incoming" in (process / "cmdline").read_text():
                return int((process / "status").read_text().split("VmRSS:")[1].split()[0]) // 1024
        except (OSError, IndexError, UnicodeDecodeError):
            continue
    return 0


def main(minutes: float) -> None:
    samples = 10
    with scratch() as folder:

        def campaign() -> None:
            summary = stridefuzz("fuzz", "--jobs", 1, "--seconds", 60 * minutes + 5, corpus=Path(folder))
            print(f"peak: {summary['peak_job_bytes'] >> 20} MiB, over {summary['targets'][0]['calls']:,} calls")
            for finding in summary["findings"]:
                if finding["status"] in ("new", "flaky"):
                    print(finding["status"], [signature["signature"] for signature in finding["signatures"]])

        running = threading.Thread(target=campaign)
        running.start()
        for sample in range(1, samples + 1):
            time.sleep(60 * minutes / samples)
            print(f"{minutes * sample / samples:>5.1f} min {job_mebibytes(folder):>6} MiB", flush=True)
        running.join()
