"""torch.compile with a back end that --load registers."""

from stridefuzz.recipes.compile import prepare

STRIDEFUZZ_TARGET = {
    "name": "compile:NAME",
    "built_on": ["aot-eager"],
    "promises": ["values", "aliasing"],
    "notes": ["accepts", "strides", "error-class", "cosmetic"],
    "settings": ["spelling", "backward", "between", "again", "inputs"],
    "traits": ["compiles", "warms up", "tracks strides", "orders views"],
}
