"""Another device, such as device:cuda or one that --load brings."""

from stridefuzz.recipes.device import place

STRIDEFUZZ_TARGET = {
    "name": "device:NAME",
    "observed": "calls",
    "ops": "device",
    "promises": ["values", "aliasing", "accepts", "strides"],
    "notes": ["error-class", "cosmetic"],
    "traits": ["in libtorch"],
}
