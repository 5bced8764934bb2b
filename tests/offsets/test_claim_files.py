"""Which policy a claim's id belongs to."""

import pandas as pd
import pytest

from selective_labels.files.table import Table
from selective_labels.offsets.jobs.claim_files import add_claims
from selective_labels.offsets.jobs.file_options import FileOptions

NEAR = "1 claim in claims.csv matched no policy, since 'id' was compared as text: '007', in row 2,"
BY_VALUE = "in claims.csv matched a policy by 'id' as a number"


@pytest.mark.parametrize(
    ("policies", "claims", "counts", "note"),
    [
        (["7", "8", "9"], "007 8 9", [0, 1, 1], f"{NEAR} is near the policy '7'"),
        ([7, 8, 9], "007 8 9", [0, 1, 1], NEAR),
        (["7", "8", "9"], "007 8 9 20 21 22", [0, 1, 1], NEAR),
        (["7", "8", "x"], "007 8 x", [0, 1, 1], NEAR),
        (["7", "8", "08"], "007 08", [0, 0, 1], NEAR),
        (["7", "8"], "007 7", [1, 0], NEAR),
        (["7", "007"], "007", [0, 1], None),
        (["7", "8", "100"], "007 008 100", [1, 1, 1], f"2 claims {BY_VALUE}"),
        (["7", "8", "100000"], "7 8 1e+05", [1, 1, 1], f"1 claim {BY_VALUE}"),
        (["7", "8", "12000"], "7 8 12E3", [1, 1, 0], "is near the policy '12000'"),
        ([7.0, 8.0], "7 8 8", [1, 2], None),
    ],
)
def test_ids_match_as_text_unless_the_files_differ_in_how_they_write_numbers(
    policies, claims, counts, note, tmp_path
):
    file = tmp_path / "claims.csv"
    file.write_text("id,paid\n" + "".join(f"{each},5\n" for each in claims.split()))
    roles = {"target": "paid", "claims": "n", "policy_id": "id", "claims_file": str(file)}
    table = Table(pd.DataFrame({"id": policies}))
    unmatched = add_claims(table, FileOptions.checked(roles))
    assert list(table.frame["n"]) == counts
    assert len(unmatched) == len(claims.split()) - sum(counts)
    said = [each for each in table.notes if "is near" in each]
    assert [note in each for each in said] == [True] if note else not said
