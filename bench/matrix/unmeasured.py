"""Finds the functions and verbs that no job measures."""

from __future__ import annotations

import re

from jobs import JOBS
from programs import Programs, output_of


def unmeasured(programs: Programs) -> list[str]:
    # The help lists the registry: each function with an example, and each verb as a dot command.
    listing = output_of(programs.shell, ":memory:", ".help")
    functions = set(re.findall(r"^(\w+) ", listing, re.MULTILINE))
    verbs = set(re.findall(r"^\.(\w+) \.\.\. ", listing, re.MULTILINE))
    if not functions or not verbs:
        raise SystemExit("kindb's .help no longer lists its functions and verbs")
    in_sql = {word for job in JOBS for word in re.findall(r"\w+(?=\()|\w+_\w+", job.sql)}
    in_shell = {job.shell.partition(" ")[0] for job in JOBS}
    return sorted(functions - in_sql) + sorted(verbs - in_shell)
