import torch

x = torch.ones(4)
result = x[::9223372036854775807]
assert result.shape == (1,), result.shape
