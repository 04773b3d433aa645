"""Runs the manual's examples: run_examples.py KINDB [PAGE...]. docs/development.md says which blocks run, and how."""

import difflib
import os
import pty
import re
import subprocess
import sys
import tempfile
import tty
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
# A fenced block, and any unlabelled one that touches it.
BLOCK = re.compile(
    r"^ *```(?P<label>.*)\n(?P<body>(?:.*\n)*?) *```\n(?: *```\n(?P<output>(?:.*\n)*?) *```\n)?",
    re.MULTILINE,
)
COMMAND = re.compile(r"^\$ (?P<command>(?:.*\\\n)*.*)\n(?P<output>(?:(?!\$ ).*\n)*)", re.MULTILINE)


class Example(NamedTuple):
    line: int
    words: list[str]
    shown: str  # empty if the page shows no output


def examples_of(page: Path) -> Iterator[Example]:
    text = page.read_text(encoding="utf-8")
    for block in BLOCK.finditer(text):
        line = text.count("\n", 0, block.start()) + 2
        body = block["body"]
        if block["label"] == "sql":
            yield Example(line, ["kindb", f"{page.stem}.kindb", body], block["output"] or "")
        elif block["label"] == "console":
            if not body.startswith("$ "):
                sys.exit(f"{page}:{line}: a console block must begin with '$ ', and must not be indented")
            for found in COMMAND.finditer(body):
                words = ["bash", "-e", "-o", "pipefail", "-c", found["command"]]
                yield Example(line + body.count("\n", 0, found.start()), words, found["output"])


def run(words: list[str], directory: Path) -> tuple[int, str]:
    """Gives the status, and the messages followed by the results.

    Standard output is a terminal, so that tables look as a reader sees them. Standard error is not, so that no progress
    is drawn.
    """
    ours, theirs = pty.openpty()
    tty.setraw(theirs)
    results = b""
    with tempfile.TemporaryFile() as messages, open(ours, "rb", buffering=0) as terminal:
        process = subprocess.Popen(words, cwd=directory, stdin=subprocess.DEVNULL, stdout=theirs, stderr=messages)
        os.close(theirs)
        with suppress(OSError):  # how Linux ends a terminal's output
            while chunk := terminal.read(1 << 16):
                results += chunk
        status = process.wait()
        messages.seek(0)
        return status, (messages.read() + results).decode(errors="replace")


def lines_of(text: str) -> list[str]:
    return [line.rstrip() for line in text.splitlines()]


def check(page: Path) -> bool:
    count = 0
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "examples").symlink_to(ROOT / "examples")
        for example in examples_of(page):
            status, output = run(example.words, Path(scratch))
            if status != 0:
                print(f"{page}:{example.line}: exit status {status}\n{output}")
                return False
            if example.shown and lines_of(output) != lines_of(example.shown):
                difference = difflib.unified_diff(lines_of(example.shown), lines_of(output), "page", "run", lineterm="")
                print(f"{page}:{example.line}: the output differs", *difference, sep="\n")
                return False
            count += 1
    print(f"{page}: {count} passed")
    return True


def main() -> int:
    if len(sys.argv) < 2 or Path(sys.argv[1]).name != "kindb" or not Path(sys.argv[1]).is_file():
        sys.exit(__doc__)
    os.environ["PATH"] = f"{Path(sys.argv[1]).resolve().parent}{os.pathsep}{os.environ['PATH']}"
    pages = [Path(name) for name in sys.argv[2:]] or [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    failed = [page for page in pages if not check(page)]
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
