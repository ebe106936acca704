"""The CPU kernels."""

STRIDEFUZZ_TARGET = {
    "observed": "calls",
    "ops": "all",
    "promises": ["values", "aliasing", "accepts", "strides", "error-class", "cosmetic"],
    "traits": ["in libtorch"],
}
