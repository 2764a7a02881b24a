"""A small table with numbers, words and missing values, which several tests share."""

import numpy as np
import pandas as pd

TRAIN = "train x.csv --label kind -t rbf -g 0.2 --tolerance 1e-7"


def drawn(seed=0, rows=90):
    random = np.random.default_rng(seed)
    side = np.resize([0, 1], rows)
    frame = pd.DataFrame(
        {
            "size": (50 + 9 * side + 8 * random.normal(size=rows)).round(2),
            "town": np.array(["Oslo", "São Paulo", "Bath, UK"])[
                side + random.integers(2, size=rows)
            ],
            "age": random.integers(20, 60, rows) + 5.0 * side,
            "kind": np.array(["cat", "dog"])[side],
        }
    )
    frame.loc[3::7, "size"], frame.loc[5::11, "town"] = np.nan, None
    return frame
