"""A running mean."""

from __future__ import annotations


class Usual:
    """A mean that starts as a plain average, from a guess worth `count` values, and then forgets slowly."""

    def __init__(self, value: float = 1.0, count: int = 0, rate: float = 0.03) -> None:
        self.value, self.count, self.rate = value, count, rate

    def add(self, value: float) -> None:
        self.count += 1
        self.value += (value - self.value) * max(1 / self.count, self.rate)

    def ratio(self, value: float, most: float = 1.2) -> float:
        return min(max(value, 0.0) / max(self.value, 1e-6), most) if self.count else 1.0
