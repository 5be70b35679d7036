"""Small examples that need no file.

In an uncertain result, a *factor* is a set of records (*tuples*) that is clustered independently of
all others, and a *world* is one of its possible clusterings.
"""

import pandas as pd

# For each factor, its worlds. Each world is a probability, and a list of clusters of tuple ids.
_PAPER_FACTORS = {
    1: [(0.6, [[1, 4], [2]]), (0.4, [[1, 2, 4]])],
    2: [(1.0, [[3]])],
    3: [(0.2, [[5], [6], [7], [8]]), (0.4, [[5], [6], [7, 8]]), (0.4, [[5, 6], [7, 8]])],
    4: [(0.8, [[9], [10]]), (0.2, [[9, 10]])],
}


def paper_example() -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the running example of Panse and Ritter (2012): 10 records, 4 factors, 12 worlds.

    Returns
    -------
    result, gold : pandas.DataFrame
        The uncertain result in the long format, and its gold standard.

    Examples
    --------
    >>> import pdeval
    >>> result, gold = pdeval.datasets.paper_example()
    >>> result.head(3)
       tuple_id  factor_id  world_id  cluster_id  prob
    0         1          1         1           1   0.6
    1         4          1         1           1   0.6
    2         2          1         1           2   0.6
    """
    rows = [
        (tuple_id, factor, world, cluster, prob)
        for factor, worlds in _PAPER_FACTORS.items()
        for world, (prob, clusters) in enumerate(worlds, 1)
        for cluster, members in enumerate(clusters, 1)
        for tuple_id in members
    ]
    result = pd.DataFrame(rows, columns=["tuple_id", "factor_id", "world_id", "cluster_id", "prob"])
    gold = pd.DataFrame({"tuple_id": range(1, 11), "cluster_id": [1, 2, 3, 1, 3, 4, 5, 5, 6, 7]})
    return result, gold
