"""The log loss that the correction saves where a rule rejects some cases."""

from timing import keep

from selective_labels.studies.experiments.training_rules import RULE_WORLDS, rule_batch

SEED, LOGS = 22, 12

if __name__ == "__main__":
    rows = {}
    for world in RULE_WORLDS:
        losses = rule_batch(world, "logistic", SEED, range(LOGS))
        saved = losses.rsub(losses["accepted_only"], axis="index")
        rows[world] = {
            "saved": saved["correction"].mean(),
            "se": saved["correction"].sem(),
            "worse": (saved["correction"] < 0).sum(),
            "true_labels": saved["true_labels"].mean(),
        }
    keep("training_rules", rows)
