"""torch.compile."""

from stridefuzz.recipes.compile import prepare

STRIDEFUZZ_TARGET = {
    "argument": "inductor",
    "built_on": ["aot-eager"],
    "promises": ["values", "aliasing"],
    "notes": ["accepts", "strides", "error-class", "cosmetic"],
    "settings": ["spelling", "backward", "between", "again", "inputs", "mode", "options"],
    "traits": [
        "compiles",
        "warms up",
        "tracks strides",
        "orders views",
        "meets tags",
        "generates kernels",
        "shares graphs",
    ],
}
