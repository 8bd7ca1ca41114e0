"""Backtests a pooled autoregression with mlforecast, and prints its seconds and its MAE.

Usage: pooled.py METHOD FILE COLUMNS. FILE holds doubles, a column for each series.
"""

import sys

import numpy as np
import pandas as pd
from mlforecast import MLForecast
from sklearn.linear_model import LinearRegression
from timing import measure_seconds


def main(method: str, path: str, columns: str) -> None:
    values = np.fromfile(path).reshape(int(columns), -1)
    series, times = np.indices(values.shape)
    long = pd.DataFrame({"unique_id": series.ravel(), "ds": times.ravel(), "y": values.ravel()})
    model = MLForecast({"fit": LinearRegression()}, freq=1, lags=range(1, 16))
    direct = 12 if method == "direct" else None

    def backtest() -> pd.DataFrame:
        return model.cross_validation(long, 37, h=12, step_size=1, refit=True, max_horizon=direct)

    table = backtest()
    print("MAE", (table["y"] - table["fit"]).abs().mean(), sep=",")
    print("mlforecast", measure_seconds(backtest), sep=",")


if __name__ == "__main__":
    main(*sys.argv[1:4])
