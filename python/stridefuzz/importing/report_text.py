"""Finds the code in what a reporter pasted: a script, Markdown, or a REPL or IPython transcript."""

from __future__ import annotations

import ast
import codecs
import re
import textwrap
import types
from dataclasses import dataclass

FILENAME = "<report>"
FENCE = re.compile(r"^[\s>]*(`{3,}|~{3,})\s*([\w+-]*)[^`]*$")
PROMPT = re.compile(r"^\s*(?:>>>|In ?\[[\d ]*\]:)(?: |$)")
CONTINUATION = re.compile(r"^\s*\.{3,}:?(?: |$)")
OUTPUT = re.compile(
    r"\s*(Traceback \(|Collecting environment|PyTorch version|\w*tensor\(|torch\.Size\("
    r"|[\w.]*(Error|Exception)\b|[-=]{20}|File \")",
    re.IGNORECASE,
)
PYTHON_LABELS = {"python", "python3", "py", "py3", "pycon", "ipython"}
TYPOGRAPHY = str.maketrans(
    {
        "\u201c": '"',
        "\u201d": '"',
        "\u2018": "'",
        "\u2019": "'",
        "\u00a0": " ",
        "\u2212": "-",
        "\u200b": None,
        "\ufeff": None,
    }
)


class UnreadableError(Exception):
    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


@dataclass
class Block:
    first_line: int
    lines: list[str]
    label: str = ""

    @property
    def text(self) -> str:
        return "\n".join(self.lines)


@dataclass
class Report:
    chunks: list[types.CodeType]  # one that raises does not keep the next from running
    code: str
    prose: str


def decode(data: bytes) -> str:
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = data.decode("utf-16" if is_wide else "utf-8-sig", errors="replace")
    return re.sub(r"\r*\n|\r", "\n", text).replace("\0", "").replace("\x1a", "")


def fenced_blocks(lines: list[str]) -> list[Block]:
    blocks: list[Block] = []
    fence = ""
    quoted = False
    for number, line in enumerate(lines, 1):
        match = FENCE.match(line)
        if match and not fence:
            fence, quoted = match[1], line.lstrip().startswith(">")
            blocks.append(Block(number + 1, [], match[2].lower()))
        elif match and match[1].startswith(fence):
            fence = ""
        elif fence:
            blocks[-1].lines.append(re.sub(r"^\s*> ?", "", line, count=1) if quoted else line)
    return blocks


def indented_blocks(lines: list[str]) -> list[Block]:
    blocks = [Block(1, [])]
    for number, line in enumerate(lines, 1):
        if line.startswith(("    ", "\t")) or not line.strip():
            blocks[-1].lines.append(line)
        else:
            blocks.append(Block(number + 1, []))
    return blocks


def is_transcript(block: Block) -> bool:
    return any(PROMPT.match(line) for line in block.lines)


def is_code(block: Block) -> bool:
    if is_transcript(block):
        return True
    if not block.text.strip() or OUTPUT.match(block.text) and not re.match(r"\s*\w+ *=", block.text):
        return False
    return block.label in PYTHON_LABELS or (
        block.label in ("", "text") and re.search(r"\btorch\.\w|^\s*import ", block.text, re.MULTILINE) is not None
    )


def statements_of(transcript: Block) -> list[Block]:
    statements: list[Block] = []
    for number, line in enumerate(transcript.lines, transcript.first_line):
        continues = bool(statements) and statements[-1].first_line + len(statements[-1].lines) == number
        if PROMPT.match(line):
            statements.append(Block(number, [PROMPT.sub("", line, count=1)]))
        elif continues and CONTINUATION.match(line):
            statements[-1].lines.append(CONTINUATION.sub("", line, count=1))
    return statements


def compiled(block: Block) -> types.CodeType:
    """Line numbers stay those of the report. The text is mended only if it does not compile as it stands."""
    without_magics = re.sub(r"(?m)^[ \t]*([!%]{1,2}[a-zA-Z]|\$ ).*$", "", block.text.translate(TYPOGRAPHY))
    mended = textwrap.dedent(without_magics.expandtabs(4))
    # Copying often loses the first line's indentation alone.
    first, _, rest = mended.lstrip("\n").partition("\n")
    realigned = "\n" * (len(mended) - len(mended.lstrip("\n"))) + first.lstrip() + "\n" + textwrap.dedent(rest)
    # FX prints some of its graphs as `class <lambda>(…)`.
    candidates = [block.text, mended.replace("class <lambda>", "class Lambda"), realigned]
    errors = []
    for text in candidates:
        try:
            return compile(
                ast.parse("\n" * (block.first_line - 1) + text, FILENAME), FILENAME, "exec", dont_inherit=True
            )
        except SyntaxError as error:
            errors.append(error)
    raise UnreadableError(f"syntax error: {errors[1].msg}", errors[1].lineno)


def code_blocks(lines: list[str]) -> list[Block]:
    whole = Block(1, lines)
    if fenced := fenced_blocks(lines):
        return [block for block in fenced if is_code(block)]
    try:
        compiled(whole)
    except UnreadableError:
        starts_as_code = re.match(r"(\s*#(?!#).*\n)*\s*(import |from \w|def |class |@|[\w, ]+ = )", whole.text)
        if not is_transcript(whole) and not starts_as_code:
            indented = [block for block in indented_blocks(lines) if is_code(block)]
            return indented or ([whole] if re.search(r"(?m)^\s*(import torch|[\w, ]+= *torch\.)", whole.text) else [])
    return [whole] if re.search(r"(?m)^\s*[^#\s]", whole.text) else []


def read_report(data: bytes) -> Report:
    text = decode(data)
    if re.search(r"= placeholder\[target=", text) and "def " not in text:
        raise UnreadableError("this form of an FX graph has no sizes; paste what print_readable() gives")
    lines = text.split("\n")
    blocks = code_blocks(lines)
    if not blocks:
        raise UnreadableError(
            "expected Python code, as a script, in a Markdown code block or after prompts, but found none"
        )
    chunks = [chunk for block in blocks for chunk in (statements_of(block) if is_transcript(block) else [block])]
    is_in_code = {number for block in blocks for number in range(block.first_line, block.first_line + len(block.lines))}
    prose = [line.partition("#")[2] if number in is_in_code else line for number, line in enumerate(lines, 1)]
    return Report([compiled(chunk) for chunk in chunks], "\n".join(chunk.text for chunk in chunks), "\n".join(prose))
