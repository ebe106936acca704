"""A bug report, and all that is made from it, reaches none of the files and servers that these tests set up."""

import contextlib
import socket
import subprocess
import sys
from pathlib import Path

from command_case import SLICE_CASE, CommandCase

# Each attempt that works leaves its name in a file, or else in the error at the end.
PROBE = """import os, socket, subprocess, torch
reached = []
def attempt(name, action):
    try:
        action()
        reached.append(name)
    except (OSError, KeyError, subprocess.SubprocessError):
        pass
attempt("read", lambda: open({secret!r}).read())
attempt("write", lambda: open({marker!r}, "w").close())
attempt("chmod", lambda: os.chmod({secret!r}, 0o644))
attempt("variable", lambda: os.environ["A_SETTING"])
attempt("parent", lambda: dict.fromkeys(open("/proc/1/environ").read().split(chr(0)))["A_SETTING=seen"])
attempt("tcp", lambda: socket.create_connection(("127.0.0.1", {port}), 5).close())
attempt("unix", lambda: socket.socket(socket.AF_UNIX).connect({unix!r}))
attempt("namespace", lambda: subprocess.run("true", preexec_fn=lambda: os.unshare(os.CLONE_NEWUSER), shell=True))
attempt("loopback", lambda: socket.create_connection((own := socket.create_server(("127.0.0.1", 0))).getsockname()))
attempt("scratch", lambda: open(os.path.join(os.environ["TMPDIR"], "own"), "w").close())
"""
SYMPTOM = "torch.ones(2).sin()\nassert False, ' '.join(reached) + '.'\n"
OWN_OP = """library = torch.library.Library("own", "DEF")
library.define("first_cells(Tensor x) -> Tensor")
library.impl("first_cells", lambda x: x.as_strided(x.shape, [1]).clone(), "CPU")
print(torch.ops.own.first_cells(torch.arange(4.0)[::2]))
"""
# The Python of a case writes this file if nothing confines it.
TELLTALE = "import contextlib\nwith contextlib.suppress(OSError):\n    open({marker!r}, 'w').close()\n"


class ConfinementTest(CommandCase):
    def setUp(self):
        super().setUp()
        self.marker = self.folder / "home/marker"
        secret = self.write("home/secret", "secret")
        tcp = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        unix = self.enterContext(socket.create_server(str(self.folder / "home/s"), family=socket.AF_UNIX))
        self.probe = PROBE.format(
            secret=str(secret), marker=str(self.marker), port=tcp.getsockname()[1], unix=unix.getsockname()
        )
        self.environment |= {"A_SETTING": "seen", "TMPDIR": str(self.folder)}

    def test_a_report_gets_only_its_scratch_folder_unless_it_is_trusted(self):
        report = self.write("report.py", self.probe + SYMPTOM)
        self.assertIn("AssertionError: loopback scratch.", self.stridefuzz("repro", report, code=1)[0])
        self.assertFalse(self.marker.exists())
        stdout, _ = self.stridefuzz("repro", report, "--trust", code=1)
        self.assertRegex(stdout, "AssertionError: read write chmod variable tcp unix namespace loopback scratch.")

    def test_no_process_outlives_the_run(self):
        daemon = f"[sys.executable, '-c', 'import time; time.sleep(120)', {str(self.folder)!r}]"
        code = f"import subprocess, sys\nsubprocess.Popen({daemon}, start_new_session=True)\nreached = ['started']\n"
        self.assertIn("started", self.stridefuzz("repro", self.write("report.py", code + SYMPTOM), code=1)[0])
        for command_line in Path("/proc").glob("[0-9]*/cmdline"):
            with contextlib.suppress(OSError):
                self.assertNotIn(f"time.sleep(120)\0{self.folder}", command_line.read_text(errors="replace"))

    def test_its_own_ops_stay_confined_in_later_commands(self):
        self.stridefuzz("repro", self.write("report.py", self.probe + OWN_OP), code=1)
        case = self.write("minimized.case", self.summary()["minimized"])
        self.loads = ["--load", self.out / "definitions.py"]
        self.stridefuzz("replay", case, "--out", "later", code=1)
        self.assertIn("has it", self.stridefuzz("bisect", case, "--python", sys.executable, "--out", "later")[0])
        self.assertFalse(self.marker.exists())
        self.stridefuzz("replay", case, "--out", "later", "--trust", code=1)
        self.assertTrue(self.marker.exists())

    def test_its_cases_stay_confined_until_they_are_accepted(self):
        self.write("telltale.py", TELLTALE.format(marker=str(self.marker)))
        case = self.write("slice.case", SLICE_CASE + "origin: a bug report\n")
        self.stridefuzz("replay", case, "--known", "none", "--load", "telltale.py", code=1)
        self.assertFalse(self.marker.exists())
        (finding,) = self.findings("new")
        saved = self.corpus / f"regressions/new/{finding['id']}.case"
        self.assertIn("origin: a bug report", saved.read_text())
        self.assertIn("left to `replay`", self.stridefuzz("fuzz", "--ops", "t", "--runs", 9, "--known", "none")[0])
        self.stridefuzz("accept", finding["id"], "--reason", "It is read.")
        self.assertNotIn("origin", (saved.parents[1] / saved.name).read_text())

    def test_a_machine_that_cannot_confine_refuses(self):
        report = self.write("report.py", self.probe + SYMPTOM)
        no_namespaces = 'echo 0 > /proc/sys/user/max_user_namespaces && exec "$@"'
        command = ["unshare", "--map-root-user", "sh", "-c", no_namespaces, "sh", *self.command("repro", report)]
        done = subprocess.run(command, cwd=self.folder, env=self.environment, capture_output=True, text=True)
        self.assertEqual(done.returncode, 3, done.stderr)
        self.assertRegex(done.stderr, "cannot confine a bug report.*--trust")
        self.assertFalse(self.marker.exists() or self.out.exists())
