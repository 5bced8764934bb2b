"""Follow the rules that a report states, from its words alone."""

import re

import numpy as np
import pytest

from selective_labels.audit.report import answer
from selective_labels.audit.report.advice import Advice

NUMBER = r"(-?\d+(?:\.\d+)?(?:e[-+]\d+)?)"
VETO = "as the most lenient decision-makers do"
PHRASES = {
    rf"(?:cases|those) that score {NUMBER} or less": np.less_equal,
    rf"(?:cases|those) that score {NUMBER} or more": np.greater_equal,
    rf"(?:cases|those) that score below {NUMBER}": np.less,
    rf"(?:cases|those) that score above {NUMBER}": np.greater,
    rf"those that score {NUMBER}": np.equal,
    "(?:all )?the unscored": np.isnan,
    "every scored case": np.isfinite,
}


def words(result):
    """What the page says in sentences, without the cost of its figures."""
    if isinstance(result, str):
        return " ".join(result.split())
    parts = [*result.notes, *answer.comparisons(result)]
    for advice in Advice.strongest_first(result):
        parts += [advice.headline, *advice.questions, *advice.decision]
        parts += [advice.rests_on, *advice.alternatives]
        parts += [*advice.next_step, answer.usual_test(advice)]
        parts += answer.warnings(result, advice.model)
    return " ".join(map(str, parts))


def chance_under(rule, score):
    """Each case's chance of being among those that `rule` describes."""
    score, chance = np.asarray(score), np.zeros(len(score))
    for part in rule.removeprefix("only ").split(", and "):
        share, phrase = re.fullmatch(rf"(?:a random {NUMBER}% of )?(.*)", part).groups()
        (found,) = filter(None, (re.fullmatch(pattern, phrase) for pattern in PHRASES))
        meant = PHRASES[found.re.pattern](score, *map(float, found.groups()))
        chance += meant * float(share or 100) / 100
    return chance


def accepted_alone(result, score):
    return chance_under(re.search(r"alone, accepting (.*?)\. ", words(result))[1], score)


def kept_by_veto(result, score, after=""):
    """By the first rule that turns cases down, or the first `after` these words."""
    rule = re.search(rf"{after}.*?then turn down (.*?)\. ", words(result))[1]
    return 1 - chance_under(rule, score)


def trial_plan(result, score):
    """Each case's chance of approval if it is rejected, and the approvals and failures promised."""
    pattern = rf"rejects, take (.*?), and approve {NUMBER}% .*? (\S+) approvals, of which (\S+)"
    rule, percent, *promised = re.search(pattern, words(result)).groups()
    chance = chance_under(rule, score) * float(percent) / 100
    return chance, *(float(figure.replace(",", "")) for figure in promised)


def assert_rules_give_their_figures(result, log, lenient=None, amount=None):
    """To one case, and the rounding of a share that is drawn at random."""
    weight = log[amount].to_numpy(float) if amount else np.ones(len(log))
    accepted = (log["accepted"] == 1).to_numpy()
    failed = accepted & (log["failed"] == 1).to_numpy()  # a trial's failures are not today's
    policies, swaps = result.policies.set_index("policy"), result.swaps.iloc[0]
    kept, slack = accepted_alone(result, log["x"]), weight.max() / weight.sum() + 6e-4
    stated = policies.loc["replace", "acceptance_rate"], swaps["swapped_share"], swaps["out_share"]
    found = np.average([kept, kept * ~accepted, (1 - kept) * accepted], axis=1, weights=weight)
    assert list(found) == pytest.approx(stated, abs=slack)
    if lenient is None or VETO not in words(result):
        return
    theirs, veto = weight * log["judge"].isin(lenient).to_numpy(), policies.loc["veto"]
    kept = kept_by_veto(result, log["x"], VETO) * accepted
    slack = theirs.max() / theirs.sum() + 6e-4
    assert np.average(kept, weights=theirs) == pytest.approx(veto["acceptance_rate"], abs=slack)
    if not np.any(accepted & log["failed"].isna()):
        gain = np.average(failed, weights=weight) - np.average(kept * failed, weights=theirs)
        assert gain == pytest.approx(veto["fewer_failures"], abs=slack)


def assert_overlay_accepts_as_stated(result, log, amount=None):
    weight = log[amount].to_numpy(float) if amount else np.ones(len(log))
    pattern = (
        rf"ecide as today\. Score .*? then turn down (.*?)\. (?:The gain\. )?It accepts {NUMBER}%"
    )
    rule, percent = re.search(pattern, words(result)).groups()
    kept = log["accepted"] * (1 - (rule != "none" and chance_under(rule, log["x"])))
    slack = weight.max() / weight.sum() + 1.2e-3
    assert np.average(kept, weights=weight) == pytest.approx(float(percent) / 100, abs=slack)
