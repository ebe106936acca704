"""`check` on the kernels of Liger, in Triton's interpreter, and of bitsandbytes and FBGEMM. It installs them."""

import importlib
import os
import runpy
import subprocess
import sys
import unittest
from pathlib import Path

import torch
import torch.nn.functional as F
from check_test import ROOT, Divergence, check

PACKAGES = ("triton==3.9.0", "liger-kernel==0.8.7", "bitsandbytes==0.51.0", "fbgemm-gpu-cpu==1.9.0")
FOLDER = Path(os.environ["STRIDEFUZZ_CACHE"]) / "-".join(["kernels", *(each.partition("==")[2] for each in PACKAGES)])


def setUpModule():
    if not (FOLDER / ".complete").exists():
        # Their own dependencies would bring another PyTorch.
        subprocess.run([sys.executable, "-m", "pip", "install", "--no-deps", "--target", FOLDER, *PACKAGES], check=True)
        (FOLDER / ".complete").touch()
    sys.path.append(str(FOLDER))
    os.environ["TRITON_INTERPRET"] = "1"
    for module in ("bitsandbytes.functional", "fbgemm_gpu"):
        importlib.import_module(module)


def liger(module, name):
    return getattr(importlib.import_module(f"liger_kernel.ops.{module}"), name).apply


class KernelsTest(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(0)

    def assert_wrong(self, op, *args, **options):
        with self.subTest(op), self.assertRaisesRegex(Divergence, r"\[values\]"):
            check(op, args, **options)

    def test_liger(self):
        loss = liger("cross_entropy", "LigerCrossEntropyFunction")
        self.assert_wrong(lambda x, y: loss(x, y, None)[0], torch.randn(2, 8), torch.tensor([1, 5]), targets="autograd")
        softmax = liger("softmax", "LigerSoftmaxFunction")
        check(softmax, (torch.randn(3, 16),))

    def test_the_example_of_the_manual(self):
        example = runpy.run_path(str(ROOT / "docs/examples/triton_double.py"))
        self.assertRaisesRegex(Divergence, r"double diverges on eager \[values\]", example["test_double"])
        check(lambda x: example["double"](x.contiguous()), (torch.randn(4, 16),), reference=lambda x: 2 * x)

    def test_bitsandbytes(self):
        ops, x = torch.ops.bitsandbytes, torch.randn(4, 64)
        code = sys.modules["bitsandbytes.functional"].create_dynamic_map()
        self.assert_wrong(ops.quantize_blockwise, x, code, 64)
        self.assert_wrong(ops.dequantize_blockwise, *ops.quantize_blockwise(x, code, 64), code, 64, torch.float32)
        packed = ops.quantize_4bit(x, 64, "nf4", torch.uint8)
        self.assert_wrong(ops.dequantize_4bit, *packed, 64, "nf4", [4, 64], torch.float32)
        check(ops.quantize_4bit, (x, 64, "nf4", torch.uint8))

    def test_fbgemm(self):
        ops = torch.ops.fbgemm
        self.assert_wrong(ops.FloatToFused8BitRowwiseQuantized, torch.randn(4, 16))
        self.assert_wrong(ops.FloatToBfloat16Quantized, torch.randn(4, 16))
        self.assert_wrong(ops.pack_segments, torch.randn(6, 4), torch.tensor([2, 1, 3]), 3)
        check(ops.asynchronous_complete_cumsum, (torch.tensor([2, 1, 3, 4]),))

    def test_attention(self):
        operands = [torch.randn(2, 2, 2, 3) for _ in range(3)]
        self.assert_wrong(lambda *qkv: F.scaled_dot_product_attention(*qkv, is_causal=True), *operands, runs=1000)
