"""How `evaluate` scales. Takes a few minutes."""

import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.csv
import pyarrow.parquet
import yaml
from timing import seconds, show

import selective_labels as sl
from selective_labels.files.reading import read_table
from selective_labels.files.table import Table

CONFIG = yaml.safe_load((Path(__file__).parents[1] / "config.yaml").read_text())
evaluate = partial(
    sl.evaluate, decision_maker="judge", decision="accepted", outcome="failed", score="x"
)


def shuffled_log(rows: int) -> pd.DataFrame:
    log = sl.simulate(judges=1000, cases_per_judge=rows // 1000)
    return log[["judge", "x", "accepted", "failed"]].sample(
        frac=1, random_state=0, ignore_index=True
    )


def ruled_log(rows: int) -> pd.DataFrame:
    world = CONFIG["coverage"]["worlds"]["rule_first"] | {"judges": 1000}
    log = sl.simulate(**world | {"cases_per_judge": rows // 1000})
    columns = ["judge", "challenger", "incumbent", "accepted", "failed"]
    return log[columns].sample(frac=1, random_state=0, ignore_index=True)


def many_scores(log: pd.DataFrame) -> None:
    noise = np.random.default_rng(0).standard_normal((20, len(log)))
    scores = {f"score {i}": log["x"] + row for i, row in enumerate(noise)}
    audit = partial(evaluate, log.assign(**scores))
    twenty, five = (partial(audit, score=list(scores)[:size]) for size in (20, 5))
    show("20 scores / 5 scores, 1 million rows", *seconds(twenty, five, rounds=1))


def typed(table: Table) -> tuple[object, ...]:
    answers = (table.answers(name, None) for name in ("accepted", "failed"))
    return table.names("judge"), table.numbers("x"), *answers


def reading(log: pd.DataFrame, folder: Path) -> None:
    """What a file costs beyond a DataFrame: text is parsed only when its column is used."""
    log.to_parquet(parquet := folder / "log.parquet")
    log.to_csv(csv := folder / "log.csv", index=False)
    for path, own in ((parquet, pyarrow.parquet.read_table), (csv, pyarrow.csv.read_csv)):
        from_file, from_frame, bare = seconds(
            lambda path=path: typed(read_table(path, list(log))),
            partial(typed, Table(log)),
            partial(own, path),
            rounds=3,
        )
        show(f"reading {path.suffix} / pyarrow, 10 million rows", from_file - from_frame, bare)


def main() -> None:
    small, large = shuffled_log(1_000_000), shuffled_log(10_000_000)
    audits = [partial(evaluate, log) for log in (small, large)]
    sorts = [partial(np.argsort, log["x"].to_numpy()) for log in (small, large)]
    on_small, on_large, sorting_small, sorting = seconds(*audits, *sorts, rounds=3)
    show("evaluate / argsort, 10 million rows", on_large, sorting)
    show("10 million / 1 million rows", on_large, on_small)
    show("the same for argsort", sorting, sorting_small)
    with tempfile.TemporaryDirectory() as folder:
        reading(large, Path(folder))

    tracemalloc.start()
    evaluate(large)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    show("peak memory / input frame", peak / 1e6, large.memory_usage().sum() / 1e6, "MB")

    ruled = partial(evaluate, ruled_log(len(large)), score="challenger", incumbent="incumbent")
    times = seconds(partial(ruled, automatic=-1), sorts[1], rounds=2)
    show("evaluate with an incumbent / argsort, 10 million rows", *times)
    many_scores(small)


if __name__ == "__main__":
    main()
