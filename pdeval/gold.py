"""Reading the user's gold standard, and joining it to the job that it judges.

A *job* is what one call is about: the records, and the matcher's scored pairs or its result (see
`inputs.job`). The *gold standard* is the truth about those records, in one of three forms:

    clusters           a true cluster label for each record
    all true pairs     their transitive closure gives the true clusters, and any record that is in
                       no pair is alone
    labelled pairs     some pairs, each true or false; only those pairs are then scored

`read_gold` turns a table of any form into a `Truth`, and `join` looks the job's records up in it.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdeval import progress
from pdeval.arrays import groups, ids
from pdeval.arrays.ids import Ids
from pdeval.errors import DataError, Option, renaming_columns, within
from pdeval.inputs.checks.id_lists import refuse_id_lists
from pdeval.inputs.checks.placeholders import refuse_no_partner
from pdeval.inputs.checks.sides import refuse_two_tables
from pdeval.inputs.columns import known_columns
from pdeval.inputs.job import Job, read_job
from pdeval.inputs.labels import read_labels
from pdeval.inputs.naming import UNNAMED, Naming, find_id
from pdeval.inputs.pair_table import PairTable
from pdeval.inputs.pairs import direction
from pdeval.inputs.pairs.forms import as_table, is_pairs
from pdeval.inputs.pairs.read import find_sides, read_pairs
from pdeval.inputs.pairs.scores import names_unsure_words, require_sure
from pdeval.inputs.records import require_records
from pdeval.inputs.results import encode_checked, read_result, result_labels
from pdeval.io import names, origin
from pdeval.io.tables import Table, as_frame
from pdeval.model.id_join import FROM_PAIRS, IdJoin, Missing, check_missing
from pdeval.model.joined import IN_GOLD, Joined, gold_frame, join_gold
from pdeval.model.marks import Marks
from pdeval.model.result import Result, label_frame
from pdeval.model.scope import LabelledPairs, Scope, require_sources
from pdeval.sheets.conflicts import refuse_conflicts
from pdeval.sheets.files import AnswerFile, AnswerFiles, are_several, open_files
from pdeval.sheets.reading import read_sheets, require_filled

NAME_GOLD = (
    "If the gold standard is cluster labels, convert it with pdeval.from_labels(table, id=, "
    "cluster=). If it is labelled pairs, name its columns tuple_a, tuple_b and match, put yes or "
    "no in match, and drop the other columns. If it lists every true pair, keep only the two id "
    "columns."
)


class Truth(NamedTuple):
    """A gold standard that has been read.

    `gold` is the true clusters, or else labelled pairs. If the clusters are the closure of a list
    of all true pairs, `matches` holds that list.
    """

    gold: Result | PairTable
    matches: PairTable | None = None

    @property
    def tuple_ids(self) -> Ids:
        """The ids of the records that the gold standard names."""
        return self.gold.tuple_ids

    def closure_note(self, job: Job) -> dict[str, str]:
        """Say how many pairs that count the closure added, in a note like that of `from_pairs`."""
        if self.matches is None or isinstance(self.gold, PairTable):
            return {}
        scope = Scope()
        if job.marks.link_only and self.matches.sources is not None:
            tuple_source, _ = self.matches.sources
            scope = Scope(tuple_source)
        n_in_closure = scope.pairs_within(self.gold.row_cluster, self.gold.n_clusters).sum()
        n_listed = scope.weight(self.matches.links.a, self.matches.links.b).sum()
        n_added = n_in_closure - n_listed
        return {"closure_added": str(n_added)} if n_added else {}


def prepare(frame: pd.DataFrame, gold: Table, missing: Missing, link_only: bool | None) -> Joined:
    """Validate a result, and join it to its gold standard."""
    return join_table(job_of_frame(frame, link_only=link_only), gold, missing)


def job_of_frame(frame: pd.DataFrame, *tables: Any, **options: Any) -> Job:
    """Validate a result, and read its job. The other arguments go to `read_job`."""
    job = read_job(*tables, result=encode_checked(frame), **options)
    if origin.has_stamp(frame, direction.SAMPLE):
        # `from_pairs` kept a sample of the scored pairs, for `refuse_distances` to check.
        return replace(job, noted_pairs=direction.noted_sample(origin.recall(frame)))
    return job


def join_table(job: Job, gold: Table, missing: Missing) -> Joined:
    """Read a gold standard with `read_unnamed`, and join it to the job."""
    truth = read_unnamed(gold, job, unanswered_pairs_are_complete=missing == "singleton")
    return join(job, truth, missing)


def open_gold(gold: Any) -> Any:
    """Open several files, or a folder of them, as `AnswerFiles`, and anything else as one table."""
    return open_files(gold) if are_several(gold) else as_frame(gold)


def as_one_table(gold: Any) -> Any:
    """Return the output of `open_gold` as one table, concatenating several files."""
    return gold.stacked if isinstance(gold, AnswerFiles) else gold


def as_two_tables(naming: Naming, pairs: Table, gold: Table, records: Table) -> Naming:
    """Assume two sources, if both the pairs and the gold standard have headers like ltable_id."""
    if naming.sources is not None or records is not None:
        return naming
    for table in (pairs, gold):
        if not isinstance(table, pd.DataFrame) or len(known_columns(table, names.TWO_TABLES)) != 2:
            return naming
    return replace(naming, sources=("ltable", "rtable"))


def read_unnamed(gold: Any, job: Job | None, unanswered_pairs_are_complete: bool) -> Truth:
    """Read a gold standard for a Python call, which has no keywords to name its columns.

    Pairs with a column of answers are labelled pairs. Pairs without one are read as all true pairs
    if `unanswered_pairs_are_complete`, and are refused otherwise.
    """
    gold = open_gold(gold)
    table = as_one_table(gold)
    with renaming_columns(IN_GOLD, NAME_GOLD):
        naming = UNNAMED if job is None else job.naming.shared_with(table)
        if not is_pairs(table, naming):
            return read_gold(gold, job)
        assert job is not None
        table = as_table(table, replace(job.naming, prob=None), third="match")
        if known_columns(table, names.ANSWER):
            return read_gold(gold, job)
        return read_gold(gold, job, UNNAMED, unanswered_pairs_are_complete)


@progress.shown("Reading the gold standard")
def read_gold(
    gold: Any, job: Job | None, naming: Naming = UNNAMED, is_complete: bool | None = None
) -> Truth:
    """Read the output of `open_gold` as clusters or as pairs.

    Parameters
    ----------
    naming
        Names the gold standard's columns. Where it is silent, the job's names are tried.
    is_complete
        How to read pairs. True: they list every true pair. None: they are labelled pairs. False:
        they are labelled pairs, and are refused unless they include a non-match, since a list of
        only matches was probably meant as complete.
    """
    table = as_one_table(gold)
    if job is not None:
        naming = naming.over(job.naming.shared_with(table))
    if not is_pairs(table, naming):
        _refuse_overlapping_files(gold)
        return Truth(_read_clusters(table, job, naming))
    assert job is not None
    return _read_gold_pairs(gold, job, naming, is_complete)


def _read_clusters(table: Any, job: Job | None, naming: Naming) -> Result:
    job_ids = None if job is None else job.tuple_ids
    if job is not None and job.result is None and job.scored.only_source and not job.records:
        # The pairs name a single source, so the gold standard decides whether there are others.
        job_ids = None
    labels = table if isinstance(table, pd.Series) else gold_frame(table)
    clusters = read_result(labels, naming, job_ids)
    if not clusters.is_certain:
        raise DataError(
            "The gold standard must be one clustering, and this one has several worlds",
            "If this table is meant as the result, swap the arguments. To use its most probable "
            "clustering, pass its .dedup.most_probable() in Python.",
        )
    if job is None or job.result is not None:
        return clusters
    return _sharing_ids(clusters, job.tuple_ids)


def gold_labels(gold: Any, job: Job, joined: Joined) -> tuple[Ids, Ids]:
    """Return the ids and the labels of a gold standard that `join_table` has read.

    A list of all true pairs has no labels, so its entities are numbered. Labelled pairs get none.
    """
    table = as_one_table(gold)
    naming = job.naming.shared_with(table)
    if not is_pairs(table, naming):
        if isinstance(table, pd.DataFrame) and {"tuple_id", "cluster_id"} <= set(table):
            naming = replace(naming, id=naming.id or "tuple_id", cluster="cluster_id")
        elif isinstance(table, pd.DataFrame):
            naming = find_id(table, naming, job.tuple_ids)
        return read_labels(table, naming, job.tuple_ids)
    frame = label_frame(joined.result.tuple_ids, joined.tuple_gold)
    return result_labels(frame if joined.scope.labelled is None else frame[:0])


def _sharing_ids(gold: Result, record_ids: Ids) -> Result:
    """If `gold` has exactly these records, let it use their array of ids, which saves memory."""
    if len(record_ids) != gold.n_tuples or record_ids.type != gold.tuple_ids.type:
        return gold
    position = ids.find(record_ids, gold.tuple_ids)
    if (position < 0).any():
        return gold
    reordered = Result.deterministic(record_ids, groups.take(gold.row_cluster, position))
    return replace(reordered, marks=gold.marks, roles=gold.roles)


def _read_gold_pairs(gold: Any, job: Job, naming: Naming, is_complete: bool | None) -> Truth:
    table = as_table(as_one_table(gold), naming, third="match")
    has_answers = known_columns(table, names.ANSWER) if naming.prob is None else naming.prob
    if has_answers:
        pairs = _read_answered_pairs(gold, job, naming, bool(is_complete))
    else:
        _refuse_overlapping_files(gold)
        pairs = _read_unanswered_pairs(table, job, naming)
    assert pairs.score is not None
    if not len(pairs.a):
        raise DataError(
            "There are no labelled pairs",
            "Give each labelled pair a row, with its two ids and its answer.",
        )
    refuse_id_lists(pairs.tuple_ids, job.tuple_ids)
    if is_complete:
        refuse_no_partner(pairs.take(pairs.score == 1), job.tuple_ids)
        return _closure(pairs)
    if is_complete is False and pairs.score.all():
        raise DataError(
            "It lists only matching pairs (it has no column of answers, or no answer is a "
            "non-match), so it names only some records",
            "If it lists every duplicate, pass {}. If it is labelled pairs, name the column of "
            "answers match. If it is a labelled sample, see {}.",
            [Option("missing", "singleton"), Option("estimate", call="estimate()")],
        )
    return Truth(replace(pairs, labelled=True))


def _read_answered_pairs(gold: Any, job: Job, naming: Naming, is_complete: bool) -> PairTable:
    """Read pairs with a column of answers. Each gets the majority's answer as a score, 1 or 0."""
    files = gold if isinstance(gold, AnswerFiles) else AnswerFiles([AnswerFile("", gold)])
    answers = require_filled(read_sheets(files, own_naming=naming).answers(job))
    pairs = answers.pairs()
    if is_complete:
        # Unsure pairs cannot be left out here, since a pair that the list lacks counts as false.
        refuse_conflicts(answers)
    elif names_unsure_words(naming.prob):
        sure = answers.sure_pairs()
        n_unsure = pairs.n_rows - sure.n_rows
        return replace(sure, roles={**sure.roles, "unsure pairs left out": n_unsure})
    return require_sure(pairs)


def _read_unanswered_pairs(table: pd.DataFrame, job: Job, naming: Naming) -> PairTable:
    """Read pairs without a column of answers. They are true, unless a score of 0 says otherwise."""
    pairs = job.qualify(read_pairs(table, find_sides(table, naming, job.tuple_ids)))
    if pairs.score is None:
        pairs = replace(pairs, score=np.ones(len(pairs.a)))
    elif not np.isin(pairs.score, [0, 1]).all():
        raise DataError(
            "The pairs of a gold standard must be sure, but these pairs have scores in "
            f"{pairs.column!r}",
            "If the values are answers, rename the column to match. Drop the column only if every "
            "pair is a true match.",
        )
    if job.naming.sources is not False:
        refuse_two_tables(pairs, call="{}" if job.result is None else FROM_PAIRS)
    return pairs


def _refuse_overlapping_files(gold: Any) -> None:
    """Refuse several files with rows for the same records. Only answers can be put to a vote."""
    if not isinstance(gold, AnswerFiles) or len(gold.files) < 2:
        return
    table = gold.stacked
    id_columns = known_columns(table, (*names.IDENTIFIERS, *names.SOURCE, *names.SIDED_SOURCES))
    keys = [table[name] for name in id_columns or table.columns]
    row_file = groups.owners(np.array([len(file.table) for file in gold.files]))
    n_files = pd.Series(row_file).groupby(keys).nunique()
    if (n_files > 1).any():
        raise DataError(
            f"Several of {', '.join(file.name for file in gold.files)} have rows for the same "
            "records, and there is no column of answers on which a majority could decide",
            "Merge them into one gold standard. To let several reviewers' files vote instead, each "
            "file must list pairs, with yes or no in a column called match.",
        )


def _closure(pairs: PairTable) -> Truth:
    """Turn a complete list of true pairs into clusters. It may also list some false pairs."""
    matches = pairs.take(np.asarray(pairs.score == 1))
    non_matches = pairs.take(np.asarray(pairs.score == 0))
    clusters = groups.components(matches.a, matches.b, len(pairs.tuple_ids))
    is_contradicted = clusters[non_matches.a] == clusters[non_matches.b]
    if is_contradicted.any():
        raise DataError(
            "The answers contain a contradiction: a pair is answered as a non-match, but a chain "
            "of matches joins its two records",
            "Correct one of the answers.",
            noun="pair",
            offenders=non_matches.ids_of(is_contradicted),
        )
    closure = Result.deterministic(pairs.tuple_ids, clusters)
    return Truth(replace(closure, marks=Marks(all_records=False), roles=pairs.roles), matches)


@progress.shown("Joining the gold standard")
def join(job: Job, truth: Truth, missing: Missing) -> Joined:
    """Join a job's result to its gold standard, and record which pairs count."""
    check_missing(missing)
    refuse_distances(job.pairs or job.noted_pairs, truth.gold)
    if isinstance(truth.gold, PairTable):
        _require_known_records(job, truth, missing)
        with within(IN_GOLD):
            joined = _join_labelled(job.clusters, truth.gold, missing)
    else:
        joined = _join_clusters(job, truth, missing)
    if not job.marks.link_only:
        return joined
    if joined.result.tuple_ids is job.tuple_ids:
        source = job.source
    else:
        source = require_sources(ids.sources(joined.result.tuple_ids))
    return replace(joined, scope=replace(joined.scope, source=source))


def _require_known_records(job: Job, truth: Truth, missing: Missing) -> None:
    """If the job knows all records, refuse a gold standard that names any other."""
    if missing == "drop":
        return
    is_from_pairs = isinstance(truth.gold, PairTable) or truth.matches is not None
    if job.records is not None:
        record_ids = ids.distinct(job.records.tuple_ids)
    elif is_from_pairs and job.marks.all_records:
        record_ids = job.tuple_ids
    else:
        return
    with within(IN_GOLD):
        require_records(truth.tuple_ids, record_ids, can_drop=True)


def _join_clusters(job: Job, truth: Truth, missing: Missing) -> Joined:
    gold, result = truth.gold, job.clusters
    assert isinstance(gold, Result)
    position = ids.find(job.tuple_ids, gold.tuple_ids)
    # The job's own ids are among its records, so only a gold id beyond them needs the check.
    if np.count_nonzero(position >= 0) < gold.n_tuples:
        _require_known_records(job, truth, missing)
    if truth.matches is not None:
        missing = "singleton"
    if gold.marks.lacks_unpaired and job.records is not None:
        # A record that is in no pair on either side is alone on both.
        is_alone = result.factor_tuples[result.tuple_factor] == 1
        gold = gold.with_singletons(result.tuple_ids.filter(is_alone & (position < 0)))
        return join_gold(result, gold, missing)
    return join_gold(result, gold, missing, position)


def _join_labelled(result: Result, labels: PairTable, missing: Missing) -> Joined:
    # Labelled pairs need not cover the result, so only their own ids can be missing.
    id_join = IdJoin.of(result.tuple_ids, labels.tuple_ids, "drop").enforce()
    # A labelled record that the result leaves out is linked to nothing.
    extended = result.with_singletons(labels.tuple_ids.filter(id_join.left_out))
    links = labels.among(extended.tuple_ids).links
    if missing == "drop":
        # The added records come last, and `b` is the later of a link's two records.
        links = links.take(links.b < result.n_tuples)
    return Joined(
        result=extended,
        tuple_gold=np.arange(extended.n_tuples),
        original=result,
        missing=missing,
        scope=Scope(labelled=LabelledPairs(links.a, links.b, links.score == 1)),
        has_all_records=not result.marks.lacks_unpaired,
    )


def refuse_distances(pairs: PairTable | None, gold: Result | PairTable) -> None:
    """Refuse scores that are really distances: the higher ones are less often true."""
    if pairs is None or pairs.score is None or pairs.labelled or not pairs.n_rows:
        return
    # In both cases, `is_true` is NaN where the truth is unknown. The position -1, of anything that
    # the gold standard lacks, reads the value that is appended.
    if isinstance(gold, Result):
        sample = direction.sample_of(pairs)
        entity = np.append(gold.row_cluster, -1)[ids.find(sample.tuple_ids, gold.tuple_ids)]
        a, b = entity[sample.a], entity[sample.b]
        # A record that a list of all true pairs lacks is known to have no duplicate.
        is_known = ((a >= 0) & (b >= 0)) | gold.marks.lacks_unpaired
        is_true = np.where(is_known, (a == b) & (a >= 0), np.nan)
    elif names.usual(pairs.column) is None:
        sample = pairs.among(gold.tuple_ids)
        is_true = np.append(gold.links.score, np.nan)[gold.links.find(sample.a, sample.b)]
    else:
        # Labelled pairs are often a matcher's worst errors. They are too weak as evidence against a
        # column that has the usual name of a score.
        return
    direction.refuse_distances(np.asarray(sample.score), is_true, pairs.column)
