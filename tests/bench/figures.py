"""Samples taken in turns, and tables of their medians, spread and ratios."""

import statistics
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

T = TypeVar("T")


def in_turns(contenders: Mapping[str, Callable[[], T]], rounds: int) -> dict[str, list[T]]:
    """Back and forth, so that neither a drift of the machine nor one contender's aftermath favours any."""
    samples: dict[str, list[T]] = {name: [] for name in contenders}
    for number in range(rounds):
        for name in list(contenders)[:: -1 if number % 2 else 1]:
            samples[name].append(contenders[name]())
    return samples


def summarise(values: Sequence[float], form: str) -> str:
    """The median, with the least and the most."""
    least, middle, most = (format(pick, form) for pick in (min(values), statistics.median(values), max(values)))
    return middle if least == most else f"{middle} ({least}-{most})"


def print_table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    print(f"| {' | '.join(headings)} |")
    print("|---" * len(headings) + "|")
    for row in rows:
        print(f"| {' | '.join(row)} |")
    print(flush=True)


def compare(measure: str, samples: Mapping[str, Sequence[float]], form: str = ".1f") -> None:
    """The first contender's median, as a ratio of each other's."""
    ours, *_ = samples
    median = statistics.median(samples[ours])
    rows = [
        [name, summarise(values, form), "" if name == ours else f"{median / statistics.median(values):.2f}"]
        for name, values in samples.items()
    ]
    print_table([measure, f"Median (least-most) of {len(samples[ours])}", "First row ÷ this"], rows)
