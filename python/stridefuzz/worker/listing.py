"""The dispatcher's ops, in every namespace."""

from __future__ import annotations

import torch

from stridefuzz.wire import Json

# The one op that the Python API checks, with further tags. Listing the others would take most of its time.
only: dict[str, list[str]] = {}
# Those that --load defines, or gives a kernel for the CPU.
of_the_load: set[str] = set()


def kernels_for_the_cpu() -> set[tuple[str, str]]:
    """Each as its op, and where it was registered."""
    return {
        (name, line)
        for name in torch._C._dispatch_get_all_op_names()
        for line in torch._C._dispatch_dump(name).splitlines()
        if line.startswith(("name", "CPU", "Composite", "Autograd[", "AutogradCPU"))
    }


def has_op(name: str) -> bool:
    """By a name such as `gelu.out`, `gelu` or `mylib::scale`."""
    namespace, _, own = name.rpartition("::")
    base, _, overload = own.partition(".")
    ops = getattr(torch.ops, namespace or "aten")
    return hasattr(ops, base) and hasattr(getattr(ops, base), overload or "default")


def is_composite(name: str) -> bool:
    return torch._C._dispatch_has_kernel_for_dispatch_key(name, "CompositeImplicitAutograd")


def list_ops() -> Json:
    ops = []
    for name in only or torch._C._dispatch_get_all_op_names():
        base, _, overload = name.partition(".")
        # A kernel may be registered for an op that nothing defines.
        if found := torch._C._get_operation_overload(base, overload):
            tags = [tag.name for tag in found[-1]] + ["composite"] * is_composite(name) + only.get(name, [])
            tags += ["loaded"] * (name in of_the_load)
            ops.append({"schema": str(torch._C._get_schema(base, overload)), "tags": tags})
    return {"ops": ops}
