"""DTensor, on two gloo processes of this machine."""

import multiprocessing
import multiprocessing.connection
import os
import pickle
import tempfile
from typing import Any

import torch
import torch.distributed as dist
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import DTensor, Replicate, Shard
from torch.utils._pytree import tree_map_only

STRIDEFUZZ_TARGET = {
    "ops": "batchable",
    "inputs": "unshared",
    "promises": ["values"],
    "own_settings": {"placement": ["first", "last", "mixed", "replicate", "broadcast", "all_reduce"]},
    "traits": ["warms up"],
}

STRIDEFUZZ_UNSUPPORTED = {Exception: "DTensor has rules for only some ops and placements, and says so"}


def receive(x: torch.Tensor, collective: str) -> None:
    """The first rank forgets the tensor's values, and gets them back from the second, in the same layout."""
    if dist.get_rank() == 0:
        x.zero_()
    if collective == "broadcast":
        dist.broadcast(x, src=1)
    else:
        dist.all_reduce(x)


def distributed(x: torch.Tensor, mesh: Any, placement: str, position: int) -> Any:
    """The shard is a slice of the tensor, so it keeps its strides. Those of an odd size are uneven."""
    dims = {"first": 0, "last": x.dim() - 1, "mixed": position % max(x.dim(), 1)}
    if placement in ("broadcast", "all_reduce"):
        receive(x, placement)
    if placement not in dims or x.dim() == 0:
        return DTensor.from_local(x, mesh, [Replicate()], shape=x.shape, stride=x.stride())
    dim = dims[placement]
    middle = (x.shape[dim] + 1) // 2
    shard = x.tensor_split([middle], dim)[dist.get_rank()]
    is_dense = torch.empty_like(x).stride() == x.stride()
    return DTensor.from_local(
        shard.clone() if is_dense else shard, mesh, [Shard(dim)], shape=x.shape, stride=x.stride()
    )


def run_rank(rank: int, store: str, f: Any, inputs: Any, placement: str, pipe: Any) -> None:
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    dist.init_process_group("gloo", init_method=f"file://{store}", rank=rank, world_size=2)
    mesh = init_device_mesh("cpu", (2,))
    try:
        given = [distributed(x, mesh, placement, i) for i, x in enumerate(inputs)]
        whole = tree_map_only(DTensor, lambda t: t.full_tensor(), (f(*given), given))
        if rank == 0:
            pipe.send_bytes(pickle.dumps(tree_map_only(torch.Tensor, lambda t: t.resolve_conj().clone(), whole)))
    except Exception as error:
        pipe.send_bytes(pickle.dumps(RuntimeError(f"{type(error).__name__}: {error}")))
    pipe.recv_bytes()  # the other rank may still be reading from this one


def run_on_two_ranks(f: Any, inputs: Any, placement: str) -> Any:
    """Each program gets new processes, since one that is refused leaves the other waiting in a collective."""
    pipes = [multiprocessing.Pipe() for _ in range(2)]
    with tempfile.TemporaryDirectory() as folder:
        given = [(i, os.path.join(folder, "store"), f, inputs, placement, pipes[i][1]) for i in range(2)]
        ranks = [multiprocessing.get_context("fork").Process(target=run_rank, args=own) for own in given]
        try:
            for rank in ranks:
                rank.start()
            ready = multiprocessing.connection.wait([pipes[0][0], pipes[1][0], *(rank.sentinel for rank in ranks)])
            for rank in (rank for rank in ranks if rank.sentinel in ready):
                rank.join()
                if rank.exitcode and rank.exitcode < 0:
                    os.kill(os.getpid(), -rank.exitcode)
                raise SystemExit("a process of the group did not start")
            return pickle.loads(next(own for own, _ in pipes if own in ready).recv_bytes())
        finally:
            for rank in ranks:
                rank.kill()
                rank.join()


def prepare(f: Any, placement: str = "first") -> Any:
    def run(*inputs: torch.Tensor) -> Any:
        answer = run_on_two_ranks(f, inputs, placement)
        if isinstance(answer, Exception):
            raise answer
        for x, now in zip(inputs, answer[1]):
            if not torch.equal(x, now):
                x.copy_(now)
        return answer[0]

    return run
