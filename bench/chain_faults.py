"""Back ends that each get one chain of three kinds of op wrong, as a fusion would. Views may lie between the three."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import torch
import torch._dynamo
from functorch.compile import make_boxed_func
from torch._dynamo.backends.common import aot_autograd
from torch.fx import GraphModule, Node

# The generator was tuned on how many of all possible chains it makes, and not on these.
FAULTS = [
    "reduction_pointwise_write",
    "pointwise_product_pointwise",
    "padding_convolution_pointwise",
    "norm_pointwise_reduction",
    "pointwise_pooling_indexing",
    "write_reordering_write",
    "indexing_pointwise_reduction",
    "joining_norm_pointwise",
    "product_reduction_write",
    "reordering_padding_pointwise",
]

# By a part of the op's name. The first that fits decides.
KINDS = {
    "convolution": ("conv",),
    "norm": ("_norm", "softmax"),
    "pooling": ("pool",),
    "padding": ("pad",),
    "write": ("copy", "slice_scatter", "select_scatter", "diagonal_scatter", "as_strided_scatter"),
    "indexing": ("index", "gather", "scatter", "embedding", "take"),
    "reordering": ("flip", "roll", "repeat", "sort"),
    "joining": ("cat", "stack"),
}
PRODUCTS = ("mm", "bmm", "addmm", "baddbmm", "addbmm", "mv", "addmv", "dot")
LOOKED_THROUGH = ("getitem", "clone", "_unsafe_view", "_to_copy")


def kind_of(node: Node) -> str:
    op: Any = node.target
    name = op.__name__.partition(".")[0] if node.op == "call_function" else ""
    if name in LOOKED_THROUGH or getattr(op, "is_view", False):
        return "view"
    if name in PRODUCTS:
        return "product"
    tags = [tag.name for tag in getattr(op, "tags", ())]
    by_tag = [kind for kind in ("pointwise", "reduction") if kind in tags]
    by_name = [kind for kind, parts in KINDS.items() if any(part in name for part in parts)]
    return [*by_tag, *by_name, "other"][0]


def sources_of(node: Node) -> Iterator[Node]:
    for source in node.all_input_nodes:
        yield from sources_of(source) if kind_of(source) == "view" else [source]


def ends_a_chain(node: Node, kinds: Sequence[str]) -> bool:
    if kind_of(node) != kinds[-1]:
        return False
    return len(kinds) == 1 or any(ends_a_chain(source, kinds[:-1]) for source in sources_of(node))


def spoilt(op: Any, *args: Any, **kwargs: Any) -> Any:
    result = op(*args, **kwargs)
    first = result[0] if isinstance(result, (tuple, list)) else result
    wrong = torch.empty_like(first).copy_(first + 1)
    return [wrong, *result[1:]] if isinstance(result, (tuple, list)) else wrong


def compile_wrongly(kinds: Sequence[str], graph: GraphModule, _: Any) -> Any:
    for node in [node for node in graph.graph.nodes if ends_a_chain(node, kinds)]:
        node.target, node.args = spoilt, (node.target, *node.args)
    graph.recompile()
    return make_boxed_func(graph.forward)


for fault in [*FAULTS, "sound"]:
    compiler = functools.partial(compile_wrongly, fault.split("_"))
    torch._dynamo.register_backend(aot_autograd(fw_compiler=compiler), name=fault)
