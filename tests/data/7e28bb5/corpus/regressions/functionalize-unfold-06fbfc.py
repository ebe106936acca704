import torch

def f(x):
    y = x.unfold(0, 2, 2)
    y.add_(1)

base = torch.arange(1.0, 4.0)
x = base
result = torch.func.functionalize(f)(x)
assert base.tolist() == [2, 3, 3], base.tolist()
