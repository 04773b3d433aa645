"""Finds kindb's programs, and runs one as a measured child process."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
REPOSITORY = HERE.parents[1]


class Failure(Exception):
    """A job or an input did not finish. The text is for the table."""


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    peak_bytes: int


def find(name: str, *directories: Path) -> Path:
    for directory in directories:
        if (directory / name).exists():
            return directory / name
    raise SystemExit(f"{name} is in none of: {', '.join(map(str, directories))}")


class Programs:
    """`home` is a build directory, or holds copies of kindb, kindb_bench, kindb.so and python/kindb."""

    def __init__(self, home: Path, scratch: Path) -> None:
        self.shell = str(find("kindb", home / "bin", home))
        self.bench = str(find("kindb_bench", home / "bin", home))
        # The module looks for its extension where a wheel puts it.
        package = scratch / "python" / "kindb"
        shutil.rmtree(package, ignore_errors=True)
        shutil.copytree(find("python/kindb", home, REPOSITORY), package, ignore=shutil.ignore_patterns("lib"))
        (package / "lib").mkdir()
        (package / "lib" / "kindb.so").symlink_to(find("kindb.so", home / "lib", home))
        self.python = [sys.executable, str(shutil.copy(HERE / "client.py", package.parent))]


def output_of(*command: str) -> str:
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL, check=False)
    if done.returncode != 0:
        raise Failure(f"FAILED: {done.stderr.strip() or done.returncode}")
    return done.stdout


def measure(command: list[str], output: Path, limit: float) -> Cost:
    """Linux starts a child's peak memory at its parent's, so this process must stay small."""
    messages = output.with_suffix(".messages")
    with output.open("wb") as out, messages.open("wb") as errors:
        started = time.perf_counter()
        child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=out, stderr=errors)
    timer = threading.Timer(limit, child.kill)
    timer.start()
    try:
        os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
        seconds = time.perf_counter() - started
    finally:
        timer.cancel()
        timer.join()
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if seconds >= limit:
        raise TimeoutError
    if child.returncode != 0:
        raise Failure(f"FAILED: {messages.read_text().strip()[-200:] or child.returncode}")
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)
