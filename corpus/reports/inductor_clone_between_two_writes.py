import torch
def f(y):
    y[2] = 5
    kept = y.clone()
    y.add_(y.clone())
    return kept
got, want = torch.compile(f)(torch.ones(4, 4)), f(torch.ones(4, 4))
assert torch.equal(got, want), (got, want)
