"""freMTPL2, prepared as for GLM1 in Noll, Salzmann and Wüthrich's French motor case study."""

from typing import Any

import numpy as np
import pandas as pd

# The same model as `prepared` gives, as options for the raw columns.
GLM1: dict[str, Any] = {
    "exposure": "Exposure",
    "categorical": ["VehPower"],
    "caps": {
        "ClaimNb": [None, 4],
        "Exposure": [None, 1],
        "VehPower": [None, 9],
        "BonusMalus": [None, 150],
    },
    "bands": {"VehAge": [1, 11], "DrivAge": [21, 26, 31, 41, 51, 71]},
    "logs": ["Density"],
    "ranks": {"Area": list("ABCDEF")},
}


def prepared(policies: pd.DataFrame) -> tuple[pd.DataFrame, pd.Series]:
    """Features with the column Exposure, and the number of claims."""
    ages = [17, 20, 25, 30, 40, 50, 70, np.inf]
    columns = {
        "VehPower": policies["VehPower"].clip(upper=9).astype("category"),
        "VehAge": pd.cut(policies["VehAge"], [-1, 0, 10, np.inf], labels=[1, 2, 3]),
        "DrivAge": pd.cut(policies["DrivAge"], ages, labels=range(1, 8)),
        "BonusMalus": policies["BonusMalus"].clip(upper=150),
        **{name: policies[name].astype("category") for name in ("VehBrand", "VehGas", "Region")},
        "Density": np.log(policies["Density"]),
        "Area": policies["Area"].map({area: rank for rank, area in enumerate("ABCDEF", 1)}),
        "Exposure": policies["Exposure"].clip(upper=1),
    }
    return pd.DataFrame(columns), policies["ClaimNb"].clip(upper=4)
