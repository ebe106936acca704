"""The gradients of views, and of ops without a rule."""

STRIDEFUZZ_TARGET = {
    "observed": "gradients",
    "ops": "differentiable",
    "promises": ["values"],
    "traits": ["in libtorch"],
}
