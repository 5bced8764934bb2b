"""Write a made-up motor claims file, for the walk-through in docs/tasks/offsets.md."""

import argparse

import numpy as np
import pandas as pd

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("out", help="the CSV file to write")
out, rng, size = parser.parse_args().out, np.random.default_rng(0), 20_000

policies = pd.DataFrame(
    {
        "policy": [f"{number:06}" for number in range(size)],
        "area": rng.choice(["town", "city", "rural"], size, p=[0.5, 0.3, 0.2]),
        "driver": rng.choice(["18-24", "25-64", "65+"], size, p=[0.15, 0.65, 0.2]),
        "years": rng.choice([1, 6, 12], size, p=[0.1, 0.3, 0.6]) / 12,
    }
)
area = policies["area"].map({"town": 1, "city": 1.4, "rural": 0.8})
driver = policies["driver"].map({"18-24": 2, "25-64": 1, "65+": 1.1})
policies["claims"] = rng.poisson(0.1 * area * driver * policies["years"])
policies.to_csv(out, index=False, float_format="%.4f")
