"""Compares what a run costs behind the proxy with what the same script costs without it."""

from dataclasses import dataclass
from itertools import accumulate

# Under `--room`, a run may cost this many times what it would without the proxy.
MAX_RATIO = 1.1


@dataclass
class Comparison:
    name: str
    # What each step of the script cost, as a number of uncached tokens.
    costs: list[float]
    costs_without: list[float]

    def worst_prefix(self) -> tuple[float, int]:
        """The highest ratio of the two bills if the run had ended early, and after which step."""
        totals = zip(accumulate(self.costs), accumulate(self.costs_without), strict=True)
        return max((ours / theirs, step) for step, (ours, theirs) in enumerate(totals, 1))

    def is_too_dear(self) -> bool:
        ratio, _ = self.worst_prefix()
        return ratio > MAX_RATIO

    def __str__(self) -> str:
        ours, theirs = sum(self.costs), sum(self.costs_without)
        ratio, step = self.worst_prefix()
        return (
            f"{self.name} costs {ours:,.0f} against {theirs:,.0f} without the proxy, or "
            f"{ours / theirs:.3f} times; at worst {ratio:.3f} times, up to its step {step}"
        )
