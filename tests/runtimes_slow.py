"""The targets that need another package, and the manual's two examples. It installs those packages."""

import os
import subprocess
import sys
from pathlib import Path

from command_case import SHIPPED, CommandCase

EXAMPLES = SHIPPED.parent / "docs/examples"
# Their own dependencies would bring another PyTorch.
PACKAGES = """executorch==1.5.1 torchao==0.18.0 ruamel.yaml tabulate expecttest py-cpuinfo flatbuffers pandas
python-dateutil six requests urllib3 idna certifi charset-normalizer safetensors openvino==2026.5.1 onnxruntime
onnxscript onnx onnx-ir ml_dtypes protobuf""".split()  # noqa: SIM905
FOLDER = Path(os.environ["STRIDEFUZZ_CACHE"]) / "runtimes-1.5.1-2026.5.1"

MATRIX = "s = storage(float32, 8); x = input(s, [2, 4], [4, 1]); "
CHANNELS_LAST = "s = storage(float32, 24); x = input(s, [2, 3, 2, 2], [12, 1, 6, 3]); "
REPORT = """import torch
from executorch.exir import to_edge
from executorch.runtime import Runtime

class AddDim(torch.nn.Module):
    def forward(self, x):
        return x.unsqueeze(2)

x = torch.arange(24.0).view(2, 3, 2, 2).contiguous(memory_format=torch.channels_last)
program = Runtime.get().load_program(to_edge(torch.export.export(AddDim(), (x,))).to_executorch().buffer)
assert torch.equal(program.load_method("forward").execute([x])[0], AddDim()(x))
"""


def setUpModule():
    if not (FOLDER / ".complete").exists():
        subprocess.run([sys.executable, "-m", "pip", "install", "--no-deps", "--target", FOLDER, *PACKAGES], check=True)
        (FOLDER / ".complete").touch()


class RuntimesTest(CommandCase):
    def setUp(self):
        super().setUp()
        self.environment["PYTHONPATH"] = str(FOLDER)

    def assert_agrees(self, body, target):
        self.stridefuzz("replay", self.case("sound", body, target), "--known", "none")
        self.assertEqual((self.summary()["findings"], self.summary()["targets"][0]["skipped"]), ([], 0))

    def assert_wrong(self, body, target):
        self.stridefuzz("replay", self.case("wrong", body, target), "--known", "none", code=1)
        (found,) = self.findings("new")
        self.assertEqual((found["kind"], self.run_script(self.out / found["python"])), ("values", 1))

    def test_executorch(self):
        self.assert_agrees(MATRIX + "y = t(x); neg(y)", "executorch")
        self.assert_wrong(CHANNELS_LAST + "unsqueeze(x, 2)", "executorch")

    def test_xnnpack(self):
        self.assert_agrees(MATRIX + "add(x, x)", "xnnpack")
        writes = "t = mul(x, 1); v = narrow(t, 1, 2, 1); m = amax(v, [2], True); sub_(v, m); return t, v"
        self.assert_wrong(CHANNELS_LAST + writes, "xnnpack")

    def test_a_report_that_lowers_to_executorch_gets_a_case_there(self):
        self.stridefuzz("repro", self.write("report.py", REPORT), code=1)
        self.assertIn("target: executorch", self.summary()["minimized"])

    def test_a_delegate_that_takes_no_call_has_compared_nothing(self):
        self.stridefuzz("replay", self.case("none", MATRIX + "flip(x, [0])", "xnnpack"), code=3)

    def test_safetensors(self):
        self.assert_agrees("roundtrip.format: safetensors; " + MATRIX + "neg(x)", "roundtrip")

    def test_onnx_runtime_as_a_users_target(self):
        self.loads = ["--load", EXAMPLES / "onnx_runtime.py"]
        self.assert_agrees(MATRIX + "y = t(x); neg(y)", "onnx-runtime")
        self.stridefuzz("fuzz", "--ops", "neg,flip", "--runs", 12, "--seed", 1)

    def test_openvino_as_a_back_end(self):
        self.loads = ["--load", EXAMPLES / "openvino_backend.py"]
        self.assert_agrees(MATRIX + "y = add(x, x); mul(y, x)", "compile:ov")
        # OpenVINO leaves a graph of one call to eager.
        self.stridefuzz("replay", self.case("none", MATRIX + "add(x, x)", "compile:ov"), code=3)
        writes = "t = mul(x, 1); v = select(t, 0, -1); m = amax(t, [0], True); sub_(t, m); return v"
        self.assert_wrong(MATRIX + writes, "compile:ov")

    def test_every_accepted_finding_is_still_there(self):
        self.stridefuzz("replay", "--target", "executorch,xnnpack")
        self.assertEqual({finding["status"] for finding in self.summary()["findings"]}, {"known"})
