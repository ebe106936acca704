"""The step that gives an input its new sizes and strides after the graph has run leaves out the offset."""

import re
from typing import Any

import torch
import torch._functorch._aot_autograd.codegen

TARGET = "aot-eager"
OPS = "as_strided_"
KIND = "values"
KNOWN = "aot-eager-any-681ccf"


builder: Any = torch._functorch._aot_autograd.codegen.PySourceBuilder
writeline = builder.writeline


def planted(self: Any, line: str, *args: Any, **kwargs: Any) -> Any:
    if ".as_strided_(" in line:
        line = re.sub(r", \S+\.storage_offset\(\)", "", line)
    return writeline(self, line, *args, **kwargs)


builder.writeline = planted
