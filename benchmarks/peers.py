"""What a user would otherwise run. Each does less than `evaluate`, and validates nothing."""

import duckdb
import pyarrow as pa

TRUE_PAIRS = """
select sum(n * (n - 1) // 2) from (
    select count(*) as n from result join gold using (tuple_id)
    group by result.cluster_id, gold.cluster_id)
"""
OWN_PAIRS = "select sum(n * (n - 1) // 2) from (select count(*) as n from {} group by cluster_id)"
JOINED_PAIRS = "select sum(n * (n - 1) // 2) from (select count(*) as n from joined group by {})"


def scikit_learn(result, gold):
    from sklearn.metrics import adjusted_rand_score

    both = result.merge(gold, on="tuple_id")
    return adjusted_rand_score(both["cluster_id_y"], both["cluster_id_x"])


def er_evaluation(result, gold):
    from er_evaluation import b_cubed_f, pairwise_f

    found, true = (side.set_index("tuple_id")["cluster_id"] for side in (result, gold))
    return pairwise_f(found, true), b_cubed_f(found, true)


def duckdb_counts(result, gold):
    with duckdb.connect() as connection:
        connection.register("result", result)
        connection.register("gold", gold)
        queries = TRUE_PAIRS, OWN_PAIRS.format("result"), OWN_PAIRS.format("gold")
        return [connection.sql(query).fetchall()[0][0] for query in queries]


def pandas_counts(result, gold):
    both = result.merge(gold.rename(columns={"cluster_id": "entity"}), on="tuple_id")
    keys = ["factor_id", "world_id", "cluster_id"]
    sizes = (both.groupby(by).size() for by in (keys, [*keys, "entity"]))
    return [(n * (n - 1) // 2).groupby(level=[0, 1]).sum() for n in sizes]


def duckdb_labels(result, gold):
    """Count pairs against a table of unique_id and entity_id, which may have a source_dataset."""
    key = "source_dataset || '-__-' || unique_id" if "source_dataset" in gold else "unique_id"
    with duckdb.connect() as connection:
        connection.execute("set enable_progress_bar = false")
        for name, table in (("result", result), ("gold", gold)):
            connection.register(name, pa.Table.from_pandas(table))
        connection.execute(
            "create temp table joined as "
            f"select cluster_id, entity_id from result join gold on tuple_id = {key}"
        )
        groupings = "cluster_id, entity_id", "cluster_id", "entity_id"
        return [connection.sql(JOINED_PAIRS.format(by)).fetchall()[0][0] for by in groupings]


def duckdb_parquet(folder):
    with duckdb.connect() as connection:
        connection.execute("set enable_progress_bar = false")
        for name in ("result", "gold"):
            connection.read_parquet(str(folder / f"{name}.parquet")).create_view(name)
        return connection.sql(TRUE_PAIRS).fetchall()[0][0]
