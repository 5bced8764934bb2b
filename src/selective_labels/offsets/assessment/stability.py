"""Whether each feature, and the prediction, has shifted since training. It needs no outcomes."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from selective_labels.files.table import Table
from selective_labels.offsets.profiles import Cells, effective_rows
from selective_labels.offsets.storage.saved_model import Saved
from selective_labels.offsets.tariffs.scorecards import is_sloped
from selective_labels.offsets.tariffs.terms import TariffTerm, amounts, terms_of
from selective_labels.terms.levels import UNSEEN_LEVEL

PREDICTION = "prediction"
MOST_LEVELS = 30  # beyond this, neighbouring levels are joined until each group expects
FEWEST_ROWS = 50  # so many rows. Chance alone then adds at most 0.02 to the index

Shares = Mapping[str, float]


def stability(
    saved: Saved, table: Table, weight: np.ndarray, repeats: bool | None = None
) -> pd.DataFrame:
    """Each `column`, its `stability_index` and a `p_value`. Empty if training left no record.

    Only outcomes show whether weights are `repeats`. Without them, they are read as in training.
    """
    rows = effective_rows(weight, saved.counts_repeats if repeats is None else repeats)
    trained = saved.profile.rows if saved.profile else rows  # a card does not say
    shares = _against_profile if saved.profile else _against_card
    found = [
        (column, *_index(then, now, trained, rows))
        for column, then, now in shares(saved, table, weight)
    ]
    return pd.DataFrame(found, columns=["column", "stability_index", "p_value"])


def _against_profile(
    saved: Saved, table: Table, weight: np.ndarray
) -> Iterator[tuple[str, Shares, Shares]]:
    assert saved.profile is not None
    features, x, margin, doubts = saved.placed(table)
    for feature, values in zip(features, x.T, strict=True):
        then = saved.profile.features[feature.name]
        yield feature.name, then.shares, Cells.of(feature, values, then.cuts, doubts).shares(weight)
    then = saved.profile.prediction
    yield PREDICTION, then.shares, Cells.of_numbers(margin, then.cuts).shares(weight)


def shares_on_card(saved: Saved) -> list[TariffTerm]:
    """A scorecard's file has the shares of its levels and bands, but not of its scores."""
    if saved.source is None or "share" not in saved.source.rows:
        return []
    fitted = (term for term in terms_of(saved.source.rows) if term.role == "fitted")
    return [term for term in fitted if term.rows["share"].sum() and not is_sloped(term.rows).any()]


def _against_card(
    saved: Saved, table: Table, weight: np.ndarray
) -> Iterator[tuple[str, Shares, Shares]]:
    saved.placed(table)  # for its notes
    for term in shares_on_card(saved):
        shares = term.grid(term.rows["share"].fillna(0))
        met = weight @ amounts(term.sides[0], table.aside()) / weight.sum()
        then, now = ({str(i): s for i, s in enumerate(own)} for own in (shares / shares.sum(), met))
        yield term.name, then, now | {UNSEEN_LEVEL: max(round(1 - met.sum(), 9), 0)}


def _index(then: Shares, now: Shares, trained: float, rows: float) -> tuple[float, float]:
    """Σ (p − q)·ln(p / q), and how often chance would give as much."""
    shares = pd.DataFrame({"then": then, "now": now}).fillna(0).loc[list({**then, **now})]
    shares = shares[shares.any(axis="columns")]
    fewer = min(trained, rows)
    if len(shares) > MOST_LEVELS:
        group = (shares["then"].cumsum() - shares["then"] / 2) * fewer // FEWEST_ROWS
        shares = shares.groupby(group.where(shares["then"] > 0, -1)).sum()
    q, p = shares.to_numpy().T
    # An empty cell gets half a row, but never more than its share in the other sample.
    q = np.where(q > 0, q, np.minimum(p, 0.5 / trained))
    p = np.where(p > 0, p, np.minimum(q, 0.5 / rows))
    index = float((p - q) @ np.log(p / q))
    return index, float(chdtrc(max(len(p) - 1, 1), index / (1 / trained + 1 / rows)))
