"""Times the Python peers on a matrix that R has written.

Usage: peers.py TASK FILE COLUMNS WINDOW DECAY. FILE holds doubles, column by column, and a
regression's response is the first column. Prints a peer's name and its seconds on each line.
"""

import math
import sys
from collections.abc import Callable

import numpy as np
import polars as pl
import polars_ds as pds
import polars_online as po
from timing import measure_seconds

Peers = dict[str, Callable[[], object]]


def compute_half_life(decay: float) -> float:
    return math.inf if decay == 1 else math.log(0.5) / math.log(decay)


def build_regression_peers(frame: pl.DataFrame, window: float, decay: float) -> Peers:
    y, *x = frame.columns
    if math.isfinite(window):
        rolling = pds.rolling_lin_reg(*x, target=y, window_size=int(window), add_bias=True)
        return {"polars-ds": lambda: frame.select(rolling)}
    rls = po.spec.rls("fit", targets=[y], features=x, half_life=compute_half_life(decay))
    peers: Peers = {"polars-online": lambda: frame.online.fit_predict([rls])}
    if decay == 1:
        recursive = pds.recursive_lin_reg(*x, target=y, start_with=250, add_bias=True)
        peers["polars-ds"] = lambda: frame.select(recursive)
    return peers


def build_inference_peers(frame: pl.DataFrame, window: float, decay: float) -> Peers:
    from statsmodels.regression.rolling import RollingOLS

    values = frame.to_numpy()
    y, x = values[:, 0], np.column_stack([np.ones(len(values)), values[:, 1:]])

    def tidy() -> object:
        fit = RollingOLS(y, x, window=int(window)).fit(use_t=True)
        return fit.params, fit.bse, fit.tvalues, fit.pvalues

    return {"statsmodels": tidy}


def build_moment_peers(frame: pl.DataFrame, window: float, decay: float) -> Peers:
    names, table = frame.columns, frame.to_pandas()
    pairs = [(a, b) for i, a in enumerate(names) for b in names[i + 1 :]]
    peers: Peers = {}
    if math.isfinite(window):
        size = int(window)
        fading = table.rolling(size)
        columns = [pl.all().rolling_mean(size).name.suffix("_mean"), pl.all().rolling_var(size)]
        columns += [pl.rolling_cov(a, b, window_size=size).alias(a + b) for a, b in pairs]
        peers["polars"] = lambda: frame.select(columns)
    else:
        fading = table.ewm(alpha=1 - decay)
        stats = ["mean", "var", "cov"] if pairs else ["mean", "var"]
        spec = po.spec.ew_cov("m", features=names, stats=stats, half_life=compute_half_life(decay))
        peers["polars-online"] = lambda: frame.online.fit_predict([spec])
        if not pairs:
            mean, var = pl.all().ewm_mean(alpha=1 - decay), pl.all().ewm_var(alpha=1 - decay)
            peers["polars"] = lambda: frame.select(mean.name.suffix("_mean"), var)
    peers["pandas"] = lambda: (fading.mean(), fading.cov() if pairs else fading.var())
    return peers


def main(task: str, path: str, columns: str, window: str, decay: str) -> None:
    values = np.fromfile(path).reshape(int(columns), -1)
    frame = pl.DataFrame({f"v{j}": column for j, column in enumerate(values)})
    tasks = {
        "regressions": build_regression_peers,
        "inference": build_inference_peers,
        "moments": build_moment_peers,
    }
    for name, run in tasks[task](frame, float(window), float(decay)).items():
        print(name, measure_seconds(run), sep=",")


if __name__ == "__main__":
    main(*sys.argv[1:])
