"""Runs the chosen cells of the matrix, and prints a line for each as it ends."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass, field
from typing import NamedTuple

from inputs import Inputs
from jobs import Job
from programs import Failure
from runs import Answer, run

AUTO_MAY_TAKE = 1.2
NOISE_SECONDS = 0.02
LINE = "{:20}{:14}{:>11}  {:8}{:6}{:>9}{:>9}{:>9}  {}"


class Cell(NamedTuple):
    job: str
    shape: str
    interface: str
    device: str


@dataclass
class Table:
    limit: float
    deadline: float
    faults: int = 0
    _seconds: dict[Cell, dict[int, float]] = field(default_factory=dict)  # by count; infinite if over the limit
    _answers: dict[tuple[object, ...], Answer] = field(default_factory=dict)

    def __post_init__(self) -> None:
        print(LINE.format("job", "shape", "size", "through", "on", "seconds", "CPU s", "peak MB", "notes"), flush=True)

    def add(self, job: Job, inputs: Inputs, interface: str, device: str) -> None:
        cell = Cell(job.name, inputs.shape.name, interface, device)
        times = self._seconds.setdefault(cell, {})
        figures, notes = ["", "", ""], []
        left = self.deadline - time.monotonic()
        try:
            if left <= 0:
                raise SystemExit("the time allowed by --budget is spent")
            if math.inf in times.values():
                notes = ["left out: a smaller size was over the limit"]
            else:
                cost, answer = run(job, inputs, interface, device, min(self.limit, left))
                times[inputs.count] = cost.seconds
                figures = [f"{cost.seconds:.3f}", f"{cost.cpu_seconds:.2f}", f"{cost.peak_bytes / 1e6:.0f}"]
                notes = self._compare_answer(job, inputs, answer) + self._compare_times(job, cell, inputs.count)
        except TimeoutError:
            times[inputs.count] = math.inf
            figures[0], notes = f">{min(self.limit, left):.0f}", ["OVER THE LIMIT"]
        except Failure as failure:
            self.faults += 1
            notes = [str(failure)]
        line = LINE.format(job.name, cell.shape, f"{inputs.count:,}", interface, device, *figures, "; ".join(notes))
        print(line.rstrip(), flush=True)

    def _compare_answer(self, job: Job, inputs: Inputs, answer: Answer) -> list[str]:
        first = self._answers.setdefault((job.name, inputs.shape.data(), inputs.count), answer)
        if answer.agrees_with(first):
            return []
        self.faults += 1
        return [f"DIFFERS: {answer}, but first {first}"]

    def _compare_times(self, job: Job, cell: Cell, count: int) -> list[str]:
        def seconds_of(other: Cell) -> float:
            return self._seconds.get(other, {}).get(count, math.inf)

        seconds, notes = seconds_of(cell), []
        if smaller := max((other for other in self._seconds[cell] if other < count), default=0):
            growth, allowed = seconds / self._seconds[cell][smaller], (count / smaller) ** job.power
            notes.append(f"{growth:.1f}x the time for {count / smaller:g}x" + " (STEEP)" * (growth > 2 * allowed))
        plain = seconds_of(cell._replace(shape="plain"))
        if cell.shape != "plain" and plain < math.inf:
            notes.append(f"{seconds / plain:.2f}x plain")
        best = min(seconds_of(cell._replace(device=device)) for device in ("cpu", "gpu"))
        if cell.device == "auto" and seconds > max(AUTO_MAY_TAKE * best, best + NOISE_SECONDS):
            notes.append(f"AUTO TAKES {seconds / best:.2f}x THE BETTER DEVICE")
        return notes
