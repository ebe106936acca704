"""The results of an op that has no rule, each as a strided tensor of a dtype that a case can hold."""

from typing import Any

import torch

EXACT_DTYPES = (torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64) + tuple(
    getattr(torch, name) for name in ("uint16", "uint32", "uint64") if hasattr(torch, name)
)
FLOAT_DTYPES = (
    torch.half,
    torch.bfloat16,
    torch.float,
    torch.double,
    torch.chalf,
    torch.cfloat,
    torch.cdouble,
) + tuple(
    getattr(torch, f"float8_{name}")
    for name in ("e4m3fn", "e5m2", "e4m3fnuz", "e5m2fnuz")
    if hasattr(torch, f"float8_{name}")
)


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
    if result.is_sparse:  # its parts are copied first, so that the op is judged and not to_dense
        indices, values = (
            part.clone(memory_format=torch.contiguous_format) for part in (result._indices(), result._values())
        )
        result = torch.sparse_coo_tensor(indices, values, result.shape)
    result = result if result.layout == torch.strided else result.to_dense()
    return [result if result.dtype in EXACT_DTYPES + FLOAT_DTYPES else result.to(torch.float64)]
