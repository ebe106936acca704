import torch

x = torch.ones(2)
result = x[::9223372036854775807]
assert result.shape == (1,), result.shape
