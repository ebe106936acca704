"""torch.compile with AOTAutograd alone."""

from stridefuzz.recipes.compile import prepare

STRIDEFUZZ_TARGET = {
    "argument": "aot_eager",
    "built_on": ["fake", "functionalize"],
    "promises": ["values", "aliasing"],
    "notes": ["accepts", "strides", "error-class", "cosmetic"],
    "settings": ["spelling", "backward", "between", "again", "inputs"],
    "traits": ["compiles", "warms up", "tracks strides"],
}
