"""Which policy a claim's id belongs to."""

import pandas as pd
import pytest

from selective_labels import InputError
from selective_labels.files.table import Table
from selective_labels.offsets.jobs.claim_files import add_claims
from selective_labels.offsets.jobs.file_options import FileOptions


def claims_of(policies, claims, folder):
    file = folder / "claims.csv"
    file.write_text("id,paid\n" + "".join(f"{each},5\n" for each in claims.split()))
    roles = {"target": "paid", "claims": "n", "policy_id": "id", "claims_file": str(file)}
    table = Table(pd.DataFrame({"id": policies}))
    unmatched = add_claims(table, FileOptions.checked(roles)).tables.get("unmatched_claims", [])
    return list(table.frame["n"]), len(unmatched)


@pytest.mark.parametrize(
    ("policies", "claims", "counts", "unmatched"),
    [
        (["7", "007"], "007", [0, 1], 0),
        (["7", "8", "100000"], "7 8 1e+05 9", [1, 1, 1], 1),
        (["7", "x", "12000"], "7 X 12E3", [1, 1, 0], 1),
        ([7.0, 8.0], "7 8 8.0", [1, 2], 0),
    ],
)
def test_ids_match_as_text_or_as_whole_numbers(policies, claims, counts, unmatched, tmp_path):
    assert claims_of(policies, claims, tmp_path) == (counts, unmatched)


@pytest.mark.parametrize(
    ("policies", "claims"),
    [([7, 8], "007 8"), (["007", "100"], "7 100"), (["7", "x"], "007 x"), (["7"], "007 7")],
)
def test_an_id_that_differs_only_in_leading_zeros_is_refused(policies, claims, tmp_path):
    with pytest.raises(InputError, match=r"row 2: .* only in its leading zeros"):
        claims_of(policies, claims, tmp_path)
