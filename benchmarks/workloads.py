"""Synthetic results and gold standards, in shuffled rows."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

# Multiplying by a number coprime to the modulus spreads ids out and keeps them distinct.
_SPREAD, _MODULUS = 2_654_435_761, 10**11 + 3


def spell(codes, kind, prefix=""):
    """Turn codes into sparse integers of up to 11 digits, or into text made from those."""
    sparse = codes * _SPREAD % _MODULUS
    if kind == "int":
        return sparse
    return pc.binary_join_element_wise(prefix, pa.array(sparse).cast(pa.string()), "").to_pandas()


def cluster_starts(size, rng):
    """Return where gold clusters and found clusters start: 2.5 tuples each, 5% of cuts wrong."""
    gold = rng.random(size) < 0.4
    return gold, gold ^ (rng.random(size) < 0.05)


def deterministic(size, ids="int", labels="int"):
    rng = np.random.default_rng(0)
    frames = []
    for starts in cluster_starts(size, rng)[::-1]:
        order = rng.permutation(size)
        columns = spell(order, ids, "rec-"), spell(np.cumsum(starts)[order], labels, "ent-")
        frames.append(pd.DataFrame(dict(zip(["tuple_id", "cluster_id"], columns, strict=True))))
    return frames


def uncertain(factors, ids="int", tuples=12, worlds=3):
    """Each world moves one cut of the gold standard. Some gold clusters cross factors."""
    rng = np.random.default_rng(0)
    gold = rng.random((factors, 1, tuples)) < 0.4
    moved = rng.random((factors, tuples - 1)).argsort(axis=1)[:, :worlds, None] + 1
    starts = gold ^ (np.arange(tuples) == moved)
    order = rng.permutation(starts.size)
    factor, world, place = np.unravel_index(order, starts.shape)
    result = pd.DataFrame(
        {
            "tuple_id": spell(factor * tuples + place, ids, "rec-"),
            "factor_id": factor,
            "world_id": world,
            "cluster_id": np.cumsum(starts, axis=2).ravel()[order],
            "prob": rng.dirichlet(np.ones(worlds), factors)[factor, world],
        }
    )
    order = rng.permutation(gold.size)
    labels = spell(np.cumsum(gold)[order], "int")
    return result, pd.DataFrame({"tuple_id": spell(order, ids, "rec-"), "cluster_id": labels})


def sparse(factors, ids="int"):
    """As `uncertain`, with sparse ids for factors, worlds and clusters too."""
    result, gold = uncertain(factors, ids)
    factor, world, cluster = (result[f"{name}_id"] for name in ("factor", "world", "cluster"))
    world = factor * 3 + world
    codes = {"factor_id": factor, "world_id": world, "cluster_id": world * 13 + cluster}
    return result.assign(**{name: spell(one, "int") for name, one in codes.items()}), gold


def small_decisions(factors):
    """Factors of three tuples and three worlds: apart, one pair, or another pair."""
    rng = np.random.default_rng(0)
    factor, world, place = np.indices((factors, 3, 3)).reshape(3, -1)
    result = pd.DataFrame(
        {
            "tuple_id": 3 * factor + place,
            "factor_id": factor,
            "world_id": world,
            "cluster_id": np.where(place == world, 0, place),
            "prob": rng.dirichlet(np.ones(3), factors)[factor, world],
        }
    )
    labels = np.cumsum(rng.random(3 * factors) < 0.5)
    return result, pd.DataFrame({"tuple_id": np.arange(3 * factors), "cluster_id": labels})


def runaway(size):
    """One factor that is all apart (0.999) or all together (0.001); the truth is in pairs."""
    tuples = np.arange(size)
    result = pd.DataFrame(
        {
            "tuple_id": np.tile(tuples, 2),
            "world_id": np.repeat([0, 1], size),
            "cluster_id": np.append(tuples, 0 * tuples),
            "prob": np.repeat([0.999, 0.001], size),
        }
    )
    return result, pd.DataFrame({"tuple_id": tuples, "cluster_id": tuples // 2})


def repeated(pairs, gold, times):
    """Lay independent copies of a matcher's output side by side."""

    def copies(table, columns):
        parts = (table.assign(**{c: table[c] + f"/{at}" for c in columns}) for at in range(times))
        return pd.concat(parts, ignore_index=True)

    return copies(pairs, ["unique_id_l", "unique_id_r"]), copies(gold, ["tuple_id", "cluster_id"])


def write_parquet(size, folder):
    for name, frame in zip(["result", "gold"], deterministic(size), strict=True):
        frame.to_parquet(folder / f"{name}.parquet", row_group_size=1_000_000)


def tangle(pairs, records):
    """Random scored pairs, whose closure at 0.5 is one giant cluster."""
    rng = np.random.default_rng(0)
    a = rng.integers(records, size=pairs)
    table = pd.DataFrame(
        {"tuple_a": a, "tuple_b": (a + rng.integers(1, records // 2, pairs)) % records}
    )
    table = table.drop_duplicates()
    return table.assign(prob=rng.random(len(table)))


def linked(workload, size):
    """Deal a workload's records out over two sources."""
    return [
        frame.assign(
            tuple_id=np.where(frame["tuple_id"] % 2, "census", "register")
            + ("-__-" + frame["tuple_id"].astype(str))
        )
        for frame in workload(size)
    ]


def chains(sizes, extra):
    """Chains of records, with `extra` random links a record within each, scored 0.3 to 0.9."""
    rng, owner = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)
    first, a = (np.cumsum(sizes) - sizes)[owner], np.tile(np.arange(len(owner)), extra)
    b = first[a] + rng.integers(np.asarray(sizes)[owner[a]])
    steps = np.flatnonzero(owner[:-1] == owner[1:])
    ends = np.sort([np.append(steps, a), np.append(steps + 1, b)], axis=0)
    table = pd.DataFrame({"tuple_a": ends[0], "tuple_b": ends[1]}).drop_duplicates()
    table = table[table["tuple_a"] != table["tuple_b"]]
    return table.assign(prob=rng.uniform(0.3, 0.9, len(table)))


def all_against_all(size):
    """Two sources in which every record is scored against every record of the other."""
    a, b = np.divmod(np.arange(size**2), size)
    prob = np.random.default_rng(0).random(size**2)
    return pd.DataFrame({"tuple_a": a, "tuple_b": size + b, "prob": prob})


def untrimmed(pairs, gold):
    """Pad a matcher's pairs to 30 columns, and to ten times the rows with pairs near 0."""
    rng, records = np.random.default_rng(0), gold["tuple_id"]
    sides = ["unique_id_l", "unique_id_r"]
    ends = np.sort(rng.integers(len(records), size=(2, 9 * len(pairs))), axis=0)
    ordered = records.sort_values().to_numpy()
    low = pd.DataFrame({side: ordered[end] for side, end in zip(sides, ends, strict=True)})
    low["match_probability"] = 10 ** rng.uniform(-9, -3, len(low))
    table = pd.concat([pairs[list(low)], low], ignore_index=True)
    table = table[~pd.DataFrame(np.sort(table[sides], axis=1)).duplicated()]
    table = table[table[sides[0]] != table[sides[1]]]
    for field in range(9):
        for side in "lr":
            table[f"field{field}_{side}"] = rng.choice(ordered[:5000], len(table))
        table[f"gamma_field{field}"] = rng.integers(4, size=len(table))
    return table
