from unittest import mock

import torch._dynamo
from openvino.frontend.pytorch.torchdynamo import backend, execute


def openvino_alone(graph, example_inputs):
    # OpenVINO hands what it cannot do to Inductor or to eager, and says nothing.
    with mock.patch.object(backend, "compile_fx", side_effect=NotImplementedError("it fell back to Inductor")):
        compiled = backend.openvino(graph, example_inputs)

    def run(*args):
        done, real = [], execute.openvino_execute
        with mock.patch.object(execute, "openvino_execute", lambda *a, **k: done.append(real(*a, **k)) or done[-1]):
            results = compiled(*args)
        if not done:
            raise NotImplementedError("it left every call to eager")
        return results

    return run


torch._dynamo.register_backend(openvino_alone, name="ov")
