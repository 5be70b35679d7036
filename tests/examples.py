"""Inputs that several tests share."""

import itertools

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd

import pdeval

LONG = ["tuple_id", "factor_id", "world_id", "cluster_id", "prob"]
SEMANTICS = ["most_probable", "certain", "min", "expected", "max"]
SPLINK_SETS = ["cddb", "cora", "dblp_acm", "fake_1000", "historical_50k"]


def labels(values, ids=None):
    return pd.DataFrame({"tuple_id": ids or range(len(values)), "cluster_id": values})


def random_case(seed, most_factors=4, most_tuples=5, most_worlds=4):
    """A shuffled result and gold with ties, repeated and empty worlds, and crossing entities."""
    rng = np.random.default_rng(seed)
    rows, first = [], 0
    for factor in range(rng.integers(1, most_factors + 1)):
        size, count = rng.integers(1, most_tuples + 1), rng.integers(1, most_worlds + 1)
        weights = rng.integers(0, 3, count) if rng.random() < 0.5 else rng.random(count) ** 3
        weights[0] += 0 if weights.any() else 1
        for world, prob in enumerate(weights / weights.sum()):
            clusters = np.arange(size) if rng.random() < 0.25 else rng.integers(0, 3, size)
            rows += [(first + at, factor, world, c, prob) for at, c in enumerate(clusters)]
        first += size
    result = pd.DataFrame(rows, columns=LONG).sample(frac=1, random_state=seed)
    entities = [
        np.arange(first),
        np.zeros(first, int),
        *(rng.integers(0, count, first) for count in (2, 4, first)),
        *(np.sort(rng.integers(0, count, first)) for count in (3, 5, first)),
    ][rng.integers(8)]
    gold = labels(entities).sample(frac=1, random_state=seed)
    names = rng.permutation(first) * [1, 10**12, 7][seed % 3] - 3
    names = np.array([f"t{name}" for name in names], dtype=object) if seed % 2 else names
    return tuple(side.assign(tuple_id=names[side["tuple_id"]]) for side in (result, gold))


def link_case(seed, **sizes):
    """A random case over two or three sources, with labelled pairs and subgroups."""
    rng = np.random.default_rng(seed)
    result, gold = random_case(seed, **sizes)
    if len(gold) < 3:
        return link_case(seed + 1000, **sizes)
    sources = rng.permutation(np.resize(list("abc"[: 2 + seed % 2]), len(gold)))
    names = {old: f"{new}-__-{old}" for old, new in zip(gold["tuple_id"], sources, strict=True)}
    result, gold = (side.assign(tuple_id=side["tuple_id"].map(names)) for side in (result, gold))
    pairs = list(itertools.combinations(sorted(names.values()), 2))
    labelled = {pairs[at]: int(rng.random() < 0.5) for at in rng.integers(len(pairs), size=12)}
    return result, gold, labelled, pd.Series(rng.choice(list("xyz"), len(gold)), gold["tuple_id"])


def as_labels(labelled):
    rows = [(b, a, answer) for (a, b), answer in labelled.items()]
    return pd.DataFrame(rows, columns=["id_l", "id_r", "label"])


def coin_flips(count, prob=0.7, true_share=0.5):
    """`count` factors of one pair each, the first `true_share` of which are true pairs."""
    factor, row = np.divmod(np.arange(4 * count), 4)
    result = pd.DataFrame(
        {
            "tuple_id": 2 * factor + row % 2,
            "factor_id": factor,
            "world_id": row // 2,
            "cluster_id": row // 3,
            "prob": np.where(row < 2, prob, 1 - prob),
        }
    )
    tuples = np.arange(2 * count)
    return result, labels(np.where(tuples // 2 < true_share * count, tuples // 2 * 2, tuples))


def runaway(size, together=0.001, first=0):
    """One factor whose tuples are all apart or all together."""
    tuples = first + np.arange(size)
    return pd.DataFrame(
        {
            "tuple_id": np.tile(tuples, 2),
            "factor_id": -1,
            "world_id": np.repeat([0, 1], size),
            "cluster_id": np.append(tuples, np.zeros(size, int)),
            "prob": np.repeat([1 - together, together], size),
        }
    )


def scattered(frame, seed=0):
    """Deal the rows out over partitions, some of them empty."""
    part = np.random.default_rng(seed).integers(1, 4, len(frame))
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_map(lambda at: frame[part == at], range(5), meta=frame.iloc[:0])


def searched(sheet, entity):
    """Tick the candidates, and list the further duplicates."""
    mates = entity.groupby(entity).groups
    seen = sheet.groupby("tuple_a")["tuple_b"].agg(set)
    rows = list(zip(sheet["tuple_a"], sheet["tuple_b"], strict=True))
    further = [sorted(map(str, set(mates[entity[a]]) - seen[a] - {a})) for a, _ in rows]
    return sheet.assign(
        correct=[None if b is None else entity[a] == entity[b] for a, b in rows],
        duplicates=[
            None if b is not None else ";".join(f) or "none"
            for (_, b), f in zip(rows, further, strict=True)
        ],
    )


def splink_set(shared_data, name):
    folder = shared_data / name
    gold = pdeval.from_labels(pdeval.read_table(folder / "gold.csv"))
    return pdeval.read_table(folder / "splink_predictions.parquet"), gold


def score(result, gold, measure, **options):
    return result.dedup.evaluate(gold, measures=measure, **options).loc[measure, "expected"]


def assert_close(found, wanted, tolerance=1e-9):
    np.testing.assert_allclose(
        np.asarray(found, float), np.asarray(wanted, float), rtol=1e-12, atol=tolerance
    )


def random_graph(seed, size, density=0.5, scores=None):
    """Score a share of all pairs: at random, or with some of `scores`, which gives ties."""
    rng = np.random.default_rng(seed)
    pairs = [pair for pair in itertools.combinations(range(size), 2) if rng.random() < density]
    return {pair: rng.choice(scores) if scores else rng.uniform(0.03, 0.97) for pair in pairs}


def rows(scored):
    return [(a, b, prob) for (a, b), prob in scored.items()]


def pair_probs(result):
    return result.dedup.pairs().set_index(["tuple_a", "tuple_b"])["prob"]
