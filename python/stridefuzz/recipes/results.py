"""The results of an op that has no rule, each as a strided tensor of a common dtype."""

from typing import Any

import torch

EXACT_DTYPES = (torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)
FLOAT_DTYPES = (torch.half, torch.bfloat16, torch.float, torch.double, torch.cfloat, torch.cdouble)


def tensors_in(result: Any) -> "list[torch.Tensor]":
    if isinstance(result, (list, tuple)):
        return [tensor for item in result for tensor in tensors_in(item)]
    if result is None:
        return [torch.empty(0, dtype=torch.uint8)]
    if not isinstance(result, torch.Tensor):
        return [torch.tensor(result, dtype=torch.int64 if isinstance(result, int) else torch.complex128)]
    if result.is_nested or result.dim() > 64:
        raise NotImplementedError("nested tensors, and so many dims, are not modelled")
    result = result.dequantize() if result.is_quantized else result
    result = result if result.layout == torch.strided else result.to_dense()
    if result.dtype in EXACT_DTYPES + FLOAT_DTYPES:
        return [result]
    return [result.to(torch.complex64 if result.is_complex() else torch.float64)]
