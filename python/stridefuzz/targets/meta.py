"""The meta device."""

from stridefuzz.recipes.device import place

STRIDEFUZZ_TARGET = {
    "argument": "meta",
    "observed": "calls",
    "ops": "meta",
    "promises": ["aliasing", "strides"],
    "notes": ["accepts", "error-class", "cosmetic"],
    "traits": ["in libtorch"],
}
