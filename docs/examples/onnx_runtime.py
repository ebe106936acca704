"""ONNX Runtime, on the graph that torch.onnx exports."""

import onnxruntime
import torch

from stridefuzz.recipes.exporting import exported

STRIDEFUZZ_TARGET = {
    "built_on": ["export"],
    "inputs": "plain",  # an ONNX tensor has no strides
    "promises": ["values"],
    "needs": {"onnxruntime": "pip install onnxruntime onnxscript"},
}

STRIDEFUZZ_UNSUPPORTED = {Exception: "ONNX lacks some ops and dtypes, and says so"}


def prepare(f):
    def run(*inputs):
        program = exported(f, inputs).run_decompositions()
        if program.graph_signature.user_inputs_to_mutate:
            raise NotImplementedError("an ONNX model cannot write to its inputs")
        model = torch.onnx.export(program, dynamo=True, verbose=False).model_proto
        session = onnxruntime.InferenceSession(model.SerializeToString())
        given = dict(zip(program.graph_signature.user_inputs, inputs, strict=True))
        results = session.run(None, {each.name: given[each.name].numpy() for each in session.get_inputs()})
        return program.call_spec.out_spec.unflatten([torch.from_numpy(result) for result in results])

    return run
