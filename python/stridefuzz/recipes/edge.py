"""Lowers to ExecuTorch, and runs the program through the runtime's Python bindings."""

from typing import Any

import torch
from executorch.exir import to_edge_transform_and_lower
from executorch.runtime import Runtime
from torch.utils._pytree import tree_unflatten

from stridefuzz.recipes.exporting import exported


def on_executorch(f: Any, inputs: Any, partitioners: Any, **settings: str) -> Any:
    whole = exported(f, inputs, **settings)
    edge = to_edge_transform_and_lower(whole, partitioner=partitioners)
    lowered = edge.exported_program()
    if partitioners and not any("call_delegate" in str(node.target) for node in lowered.graph.nodes):
        raise NotImplementedError("the delegate takes none of the calls")
    specs, names = list(lowered.graph_signature.output_specs), list(lowered.graph_signature.user_inputs)
    buffer = edge.to_executorch().buffer
    program = Runtime.get().load_program(buffer)
    method = program.load_method("forward")
    # The outputs lie in the method's memory. Those that stand for writes to inputs come first.
    outputs = [t.clone() if torch.is_tensor(t) else t for t in method.execute(list(inputs))]
    for spec, output in zip(specs, outputs):
        if spec.kind.name == "USER_INPUT_MUTATION":
            inputs[names.index(spec.target)].copy_(output)
    return tree_unflatten(outputs[len(outputs) - len(lowered.graph_signature.user_outputs) :], whole.call_spec.out_spec)
