"""A file with a row for each claim, added up into the policies' table."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from selective_labels.core.errors import InputError, count, listing
from selective_labels.core.notes import Note
from selective_labels.core.text import folded
from selective_labels.files.numbers import is_code
from selective_labels.files.reading import read_table
from selective_labels.files.table import Table
from selective_labels.offsets.jobs.file_options import FileOptions

EXACT_IDS = 1e15  # larger whole numbers are rounded as floats


class Joined(NamedTuple):
    tables: dict[str, pd.DataFrame]  # the claims of no policy, if there are any
    excess: pd.Series | None = None  # what `claim_cap` took off each policy's total


def read_amounts(table: Table, given: FileOptions) -> pd.Series:
    y = pd.Series(table.numbers(given.target, allow_missing=True), name=given.target)
    if given.missing_amounts is None:
        return y
    return y.fillna(0) if given.missing_amounts == "zero" else y.mask(y == 0)


def add_claims(policies: Table, options: FileOptions) -> Joined:
    """Give `policies` the target from any claims file, and a count if it lacks one."""
    if options.claims_file is None:
        return Joined({})
    path = Path(options.claims_file)
    key = options.policy_id
    name = options.target
    if folded(name) in map(folded, policies.frame.columns):
        raise InputError(f"Both files have a column {name!r}. Rename that of the policies.")
    try:
        claims = read_table(
            path, [str(key), str(name)], encoding=options.encoding, decimal=options.decimal
        )
        amount = claims.numbers(name, allow_missing=True)
        if (amount < 0).any():
            problem = "is a negative amount. Net each recovery against its claim, to 0 at least."
            claims.refuse(name, amount < 0, problem)
        claims.names(key)  # refuses a gap
    except InputError as error:
        raise InputError(f"In {path.name}: {error}") from None
    policies.notes += [note.led_by(f"In {path.name}:") for note in claims.notes]

    owner = _owners(policies, claims, key)
    found = owner >= 0
    if not found.any():
        raise InputError(
            f"No {key!r} in {path.name} is among the policies. It has "
            f"{listing(claims.column(key), 3)}, and they have {listing(policies.column(key), 3)}."
        )
    if options.missing_amounts == "zero":
        amount = np.nan_to_num(amount)
    listed = np.bincount(owner[found], minlength=len(policies))
    capped = np.minimum(amount, options.claim_cap or np.inf)
    total, excess = (  # unknown if any part is
        np.bincount(owner[found], values[found], len(policies))
        for values in (capped, amount - capped)
    )
    if options.claim_cap is not None:
        large = count(int(np.sum((amount > capped)[found])), "claim")
        policies.notes.add(
            "claims_capped",
            f"The severity sees each claim capped at {options.claim_cap:,.10g}, which takes "
            f"{np.nansum(excess):,.0f} off {large}.",
        )
    policies.frame = policies.frame.assign(**{str(name): total})
    if folded(options.claims) in map(folded, policies.frame.columns):
        policies.notes += _count_notes(policies, options, listed, path)
    else:
        policies.frame = policies.frame.assign(**{str(options.claims): listed})
        policies.notes.add(
            "claims_counted",
            f"The policies have no column {options.claims!r}, so their claims were counted in "
            f"{path.name}. If another column counts them, name that as `claims`, or it may be "
            "taken for a feature.",
        )
    unmatched = pd.DataFrame(
        {"row": claims.frame.index, "policy_id": claims.column(key), "amount": amount}
    )[~found]
    if len(unmatched):
        cost = unmatched["amount"].sum()
        policies.notes.add(
            "unmatched_claims",
            f"{count(len(unmatched), 'claim')} in {path.name}, worth {cost:,.0f} "
            f"in all ({cost / np.nansum(amount):.1%} of its total), match "
            f"no policy by {key!r}, and are not priced. unmatched_claims.csv lists them.",
        )
    return Joined(
        {"unmatched_claims": unmatched} if len(unmatched) else {},
        None if options.claim_cap is None else pd.Series(excess, policies.frame.index),
    )


def _ids(policies: Table, claims: Table, key: object) -> list[pd.Index]:
    """As text, unless all are plainly whole numbers: R writes 1e+05 for 100000."""
    tables = policies, claims
    with suppress(InputError):
        numbers = [pd.Index(table.numbers(key)) for table in tables]
        whole = all(np.abs(ids).max() < EXACT_IDS and not (ids % 1).any() for ids in numbers)
        if whole and not any(is_code(table.column(key)) for table in tables):
            return numbers
    ids, claim_ids = (pd.Index(table.names(key).map(folded), dtype=object) for table in tables)
    if (near := claim_ids.str.lstrip("0").isin(ids.str.lstrip("0")) & ~claim_ids.isin(ids)).any():
        problem = "is a claim's id that differs from a policy's only in its leading zeros."
        claims.refuse(key, near, f"{problem} Write it alike in both files, or remove the claim.")
    return [ids, claim_ids]


def _owners(policies: Table, claims: Table, key: object) -> np.ndarray:
    """The position of each claim's policy, or −1."""
    ids, claim_ids = _ids(policies, claims, key)
    if (twice := ids.duplicated() & ids.isin(claim_ids)).any():
        policies.refuse(
            key,
            twice,
            "is on an earlier row too, so its claims could belong to either. Give each row an id "
            "of its own, such as the policy and the year, in both files.",
        )
    once = np.flatnonzero(~ids.duplicated())
    return np.append(once, -1)[ids[once].get_indexer(claim_ids)]


def _count_notes(
    policies: Table, options: FileOptions, listed: np.ndarray, path: Path
) -> list[Note]:
    stated = policies.numbers(options.claims)
    differ = (listed > 0) & (listed != stated)
    if not differ.any():
        return []
    return [
        Note(
            "claim_counts_differ",
            f"For {count(int(differ.sum()), 'row')} with claims in {path.name}, their number there "
            f"is not that in {options.claims!r} (the first is row "
            f"{policies.frame.index[differ][0]}). Their total was shared among as many claims as "
            f"{options.claims!r} has.",
            options.claims,
        )
    ]
