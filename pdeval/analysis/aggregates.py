"""`aggregate`: the user's figures, summed over the entities of an uncertain result.

A *figure* is a number for each entity, computed from its records (see `figures.py`). Each *world*
of a result is one clustering, and gives its own sum. The table reports those sums under each
semantics: most probable, certain, and the minimum, mean and maximum.
"""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd

from pdeval.analysis.figures import FigureFunction, Figures
from pdeval.arrays import ids
from pdeval.arrays.groups import Floats
from pdeval.errors import DataError, Option
from pdeval.inputs.job import Job
from pdeval.model import marginals
from pdeval.model.id_join import Missing, check_missing
from pdeval.model.joined import Joined
from pdeval.model.pair_probabilities import check_eps
from pdeval.scoring.cluster_sums import quotients, world_sums
from pdeval.scoring.tables import SEMANTICS


def over_all_records(job: Job, missing: Missing) -> Job:
    """Apply the policy `missing` to the records that the result lacks, and no sum would include."""
    check_missing(missing)
    if job.records is None or len(job.records.tuple_ids) == len(job.tuple_ids) or missing == "drop":
        return job
    record_ids = job.records.tuple_ids.unique()
    lacking = record_ids.filter(ids.find(record_ids, job.tuple_ids) < 0)
    if len(lacking) and missing == "raise":
        raise DataError(
            "Every record must be in the result",
            "Pass {} if the result leaves out records that have no duplicate, or {} to leave these "
            "records out of the figures.",
            [Option("missing", "singleton"), Option("missing", "drop")],
            noun="id",
            offenders=lacking.sort(),
        )
    return job.with_result(job.clusters.with_singletons(lacking))


def aggregate(
    job: Job, joined: Joined | None, function: FigureFunction, per: Hashable, eps: float
) -> pd.DataFrame:
    """Return a row for each figure, with its sum under each semantics.

    With `per`, each sum is divided by that of the figure of this name. If the result is `joined` to
    a gold standard, the column ``true`` has the sum over the true clusters.
    """
    slack = check_eps(eps)
    if joined is not None:
        if joined.scope.labelled is not None:
            raise DataError(
                "True figures need the true clusters, and the gold standard is labelled pairs",
                "Pass {} if the gold standard lists every duplicate. To correct the figures with a "
                "reviewed sample, see Audit.aggregate.",
                [Option("missing", "singleton")],
            )
        marks = job.marks._replace(all_records=joined.has_all_records)
        job = replace(job.with_result(joined.result), marks=marks)
    figures = Figures(function, job, per)
    result = job.clusters

    # A cluster that several worlds have is one entity, and its figures are computed once.
    first_occurrence, _, prob_against = marginals.distinct_clusters(result)
    is_first = first_occurrence == np.arange(result.n_clusters)
    n_entities = np.count_nonzero(is_first)
    cluster_entity = (np.cumsum(is_first) - 1)[first_occurrence]
    rows = np.flatnonzero(is_first[result.row_cluster])
    entity = cluster_entity[result.row_cluster[rows]]
    member = result.row_tuple[rows]
    if joined is not None:
        # The true clusters go into the same call, so that a cross table gets the same columns.
        entity = np.append(entity, n_entities + joined.tuple_gold)
        member = np.append(member, np.arange(result.n_tuples))
    by_entity = figures.of(entity, member)

    # Each block is a table of figures by entities: the values and, with `per`, their divisors.
    blocks = np.split(by_entity.to_numpy().T, 1 if per is None else 2)
    n_figures = len(blocks[0])
    names = pd.Index(by_entity.columns[:n_figures].tolist(), name="figure", tupleize_cols=False)
    divisor_names = [] if per is None else _describe_divisors(per, names, *blocks)
    blocks_by_cluster = [block.take(cluster_entity, axis=1) for block in blocks]
    is_certain = prob_against <= slack
    sums = world_sums(result, is_certain, divisor_names, *blocks_by_cluster)
    table = pd.DataFrame(sums, names, [*SEMANTICS, "error"])
    if joined is None:
        return table
    true_blocks = [block[:, n_entities:] for block in blocks]
    return table.assign(true=quotients(*true_blocks))


def _describe_divisors(
    per: Hashable, names: pd.Index, values: Floats, divisors: Floats
) -> list[str]:
    """Say what each figure is divided by, for a message."""
    per_values = values[names.tolist().index(per)]
    return [
        repr(per) if (divisor == per_values).all() else f"{per!r}, where {name!r} is not missing,"
        for name, divisor in zip(names, divisors, strict=True)
    ]
