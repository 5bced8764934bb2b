"""Check a booster's saved trees before its library reads them.

Both libraries trust their input: a bad index aborts the process, and a lost tree goes unnoticed.
"""

import json
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from selective_labels.core.storable import require, require_array
from selective_labels.terms.features import Feature

END_OF_TREES = "end of trees\n"
XGBOOST_NODE_ARRAYS = (
    *("left_children", "right_children", "parents", "default_left", "base_weights"),
    *("split_indices", "split_type", "split_conditions", "loss_changes", "sum_hessian"),
)


def check_lightgbm(text: str, features: list[Feature], objective: str, allowed: range) -> None:
    require(text.count(END_OF_TREES) == 1 and "end of parameters" in text, "its trees are cut off")
    body, tail = text.split(END_OF_TREES)
    head, *trees = re.split(r"(?m)^(?=Tree=)", body)
    header = _fields(head.removeprefix("tree\n"))
    stated = re.search(r"\[num_iterations: (\d+)\]", tail)
    rounds = int(stated[1]) if stated else 0
    require(
        header["num_class"] == header["num_tree_per_iteration"] == "1"
        and header["label_index"] == "0"
        and header.get("objective", "custom").split(" ")[0] == objective
        and rounds in allowed,
        "its trees were grown with other options",
    )
    columns = header["feature_names"].split()
    require(
        len(features) == len(columns) == int(header["max_feature_idx"]) + 1,
        "its trees were grown on other features",
    )
    for feature, seen in zip(features, header["feature_infos"].split(), strict=True):
        if seen != "none" and not seen.startswith("["):  # a number has a range in brackets
            _check_levels(feature, [int(code) for code in seen.split(":") if code != "-1"])
    require(
        header["tree_sizes"] == " ".join(str(len(tree.encode())) for tree in trees)
        and 1 <= len(trees) <= rounds,
        "a tree is missing or has changed in length",
    )
    splits: Counter[str] = Counter()
    for position, tree in enumerate(map(_fields, trees)):
        require(tree["Tree"] == str(position), "its trees are out of order")
        splits.update(columns[column] for column in _check_lightgbm_tree(tree, features))
    # Training may stop early, so only this tally shows that the last trees are all there.
    recorded = {name: int(uses) for name, uses in re.findall(r"(?m)^(\w+)=(\d+)$", tail)}
    require(splits == recorded, "a tree is missing or altered")


def _fields(block: str) -> dict[str, str]:
    lines = block.rstrip("\n").split("\n")
    require(all(re.fullmatch(r"\w+=[ -~]*", line) for line in lines), "a tree can't be read")
    fields = dict(line.split("=", 1) for line in lines)
    require(len(fields) == len(lines), "a tree repeats a line")
    return fields


def _check_lightgbm_tree(tree: dict[str, str], features: list[Feature]) -> np.ndarray:
    """Returns the column of each split that had a gain."""

    def array(name: str, length: int, kind: type = int) -> np.ndarray:
        require(re.fullmatch(r"[-+.\de ]*", tree[name]), f"a tree's {name} is not all numbers")
        values: np.ndarray = np.array(tree[name].split(), dtype=kind)
        require_array(f"a tree's {name}", values, length)
        return values

    leaves, sets = array("num_leaves", 1)[0], array("num_cat", 1)[0]
    splits = leaves - 1
    array("leaf_value", leaves, float), array("shrinkage", 1, float)
    require(tree["is_linear"] == "0" and sets >= 0, "a tree is of an unknown kind")
    # A threshold may be infinite, where a split only parts gaps from numbers.
    tree = tree | {"threshold": re.sub(r"\binf\b", "0", tree["threshold"])}
    column = array("split_feature", splits)
    kind = array("decision_type", splits)
    threshold = array("threshold", splits, float)
    is_set = kind % 2 == 1
    require(np.array_equal(threshold[is_set], np.arange(sets)), "a tree has lost a set of levels")
    if not splits:
        return column
    array("leaf_weight", leaves, float)
    array("internal_value", splits, float), array("internal_weight", splits, float)
    require(((kind >= 0) & (kind < 12)).all(), "a split is of an unknown kind")

    # LightGBM numbers its leaves −1, −2 and so on. Here they follow the splits.
    children = np.array([array("left_child", splits), array("right_child", splits)])
    require((children < splits).all(), "a tree's nodes don't join up")
    children = np.where(children < 0, splits - children - 1, children)
    _check_splits(features, np.arange(splits), children, column, is_set)
    rows = np.append(array("internal_count", splits), array("leaf_count", leaves))
    require(np.array_equal(rows[children].sum(axis=0), rows[:splits]), "a tree's rows don't add up")
    if sets:
        ends = array("cat_boundaries", sets + 1)
        require(ends[0] == 0 and (np.diff(ends) > 0).all(), "a tree has lost a set of levels")
        bitsets = np.split(array("cat_threshold", ends[-1]).astype("<u4"), ends[1:-1])
        for place, bitset in zip(column[is_set], bitsets, strict=True):
            bits = np.unpackbits(bitset.view(np.uint8), bitorder="little")
            _check_levels(features[place], np.flatnonzero(bits).tolist())
    return column[array("split_gain", splits, float) > 0]


def check_xgboost(
    text: str, features: list[Feature], objective: str, allowed: range, learning_rate: float
) -> None:
    learner = json.loads(text)["learner"]
    booster, shape = learner["gradient_booster"], learner["learner_model_param"]
    model = booster["model"]
    rounds = len(model["trees"]) if len(model["trees"]) in allowed else allowed[-1]
    require(
        (booster["name"], learner["objective"]["name"]) == ("gbtree", objective)
        and (shape["num_class"], shape["num_target"]) == ("0", "1"),
        "its trees were grown with other options",
    )
    require(
        learner["feature_types"] == ["c" if feature.is_nominal else "q" for feature in features]
        and shape["num_feature"] == str(len(features))
        and not any(model.get("cats", {}).values()),
        "its trees were grown on other features",
    )
    require(
        [tree["id"] for tree in model["trees"]] == list(range(rounds))
        and model["gbtree_model_param"] == {"num_parallel_tree": "1", "num_trees": str(rounds)}
        and model["iteration_indptr"] == list(range(rounds + 1))
        and model["tree_info"] == [0] * rounds,
        f"it should have {rounds} trees",
    )
    for tree in model["trees"]:
        _check_xgboost_tree(tree, features, learning_rate)


def _check_xgboost_tree(tree: dict[str, Any], features: list[Feature], rate: float) -> None:
    size = len(tree["parents"])
    expected = {"num_nodes": size, "num_feature": len(features), "size_leaf_vector": 1}
    require(
        all(tree["tree_param"][name] == str(value) for name, value in expected.items())
        and tree["tree_param"]["num_deleted"] == "0",
        "a tree is not of the size that it states",
    )
    nodes = {name: np.array(tree[name]) for name in XGBOOST_NODE_ARRAYS}
    is_set, is_leaf = nodes["split_type"] == 1, nodes["left_children"] == -1
    nodes["split_conditions"][is_set] = 0  # unused, and NaN in some releases
    for name, values in nodes.items():
        require_array(f"a tree's {name}", values, size)
    require(
        np.isin([nodes["split_type"], nodes["default_left"]], (0, 1)).all()
        and (nodes["right_children"] == np.where(is_leaf, -1, nodes["left_children"] + 1)).all()
        and size == 2 * np.sum(~is_leaf) + 1,
        "a tree's nodes don't join up",
    )
    splits = np.flatnonzero(~is_leaf)
    column = nodes["split_indices"]
    children = np.array([nodes["left_children"][splits], nodes["right_children"][splits]])
    _check_splits(features, splits, children, column[splits], is_set[splits])
    require((nodes["parents"][children] == splits).all(), "a tree's nodes don't join up")

    # Each leaf's value is recorded twice, the second time with or without the learning rate.
    value = nodes["split_conditions"][is_leaf]
    weight = nodes["base_weights"][is_leaf]
    agree = np.isclose(value, weight) | np.isclose(value, rate * weight)
    require(agree.all(), "a leaf's value is altered")

    ends = np.cumsum([0, *tree["categories_sizes"]]).tolist()
    require(
        tree["categories_nodes"] == np.flatnonzero(is_set).tolist()
        and [*tree["categories_segments"], len(tree["categories"])] == ends,
        "a tree has lost a set of levels",
    )
    for place, start, end in zip(column[is_set], ends[:-1], ends[1:], strict=True):
        _check_levels(features[place], tree["categories"][start:end])


def _check_splits(
    features: list[Feature],
    splits: np.ndarray,
    children: np.ndarray,
    column: np.ndarray,
    is_set: np.ndarray,
) -> None:
    """Every node but the root has one parent, which comes before it, so no path can loop."""
    others = np.arange(1, 2 * len(splits) + 1)
    require(
        np.array_equal(np.sort(children, axis=None), others) and (children > splits).all(),
        "a tree's nodes don't join up",
    )
    require(((column >= 0) & (column < len(features))).all(), "a tree uses an unknown feature")
    is_category = np.array([feature.is_nominal for feature in features])
    require((is_category[column] == is_set).all(), "a tree mistakes a category for a number")


def _check_levels(feature: Feature, codes: Sequence[int]) -> None:
    require(
        codes and min(codes) >= 0 and max(codes) < len(feature.levels),
        f"its trees use a level that {feature.name!r} doesn't have",
    )
