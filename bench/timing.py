import time
from collections.abc import Callable


def measure_seconds(run: Callable[[], object]) -> float:
    """The best of several runs, by the rule of `measure_seconds()` in harness.R."""
    times: list[float] = []
    while not times or (
        len(times) < (5 if min(times) > 0.01 else 300)
        and (sum(times) < 1 or len(times) < 2)
        and times[0] < 3
    ):
        started = time.perf_counter()
        run()
        times.append(time.perf_counter() - started)
    return min(times)
