"""Filled sheets of records, checked and read as one sample with its answers.

In the tables of answers here, `a` is a drawn record and `b` is one of its candidates, each as a
position among the ids that the sheets name. The row of a search has `b` set to OTHERS, as it
answers for all other records. `review.design.record_sample` describes what the seals hold.
"""

import numpy as np
import pandas as pd

from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Ints
from pdeval.errors import DataError, Option
from pdeval.inputs.job import Job
from pdeval.model.worlds import locate
from pdeval.review.answers.records import ReviewedRecords
from pdeval.review.design.record_sample import RISK, records_of_source, require_two_tables
from pdeval.review.design.record_strata import RecordStrata
from pdeval.sheets.answers import OTHERS, Answers
from pdeval.sheets.reading import Sheets, require_filled
from pdeval.sheets.rechecks import PairVotes
from pdeval.sheets.record_answers import SEPARATE_IDS, record_verdicts
from pdeval.sheets.seal import read_note


def read_record_sheets(poll: PairVotes, job: Job) -> ReviewedRecords:
    """Check the sheets of records in a poll, and pool them. Rechecks overrule their answers.

    A record that was drawn on several sheets counts once.
    """
    job.require_all_records("A sheet of records stands for")
    sheets = poll.sheets.of_records
    sheets.require_whole()
    poll.require_finished()
    _require_same_records(sheets, len(job.tuple_ids))
    drawn_from = _source_drawn_from(sheets)
    if drawn_from is not None:
        require_two_tables(job, drawn_from)

    answers = require_filled(sheets.answers(job))
    verdicts = record_verdicts(answers.tuple_ids, answers.rows)
    searches = verdicts[verdicts["b"] == OTHERS]
    search_answer = searches.set_index("a")["answer"].reindex(verdicts["a"].unique())
    _require_searches(answers, verdicts, search_answer)

    # The sheets' ids keep their positions, and the ids that only a recheck names follow them.
    rechecks = poll.sheets.rechecks
    recheck_ids = rechecks.answers(job).tuple_ids.cast(ids.TEXT)
    all_ids = ids.concat(answers.tuple_ids, recheck_ids).unique()
    record_of_id = locate(job.clusters, all_ids, SEPARATE_IDS)
    verdicts = poll.overrule(all_ids, verdicts)
    verdicts = _add_weights(verdicts[verdicts["b"] != OTHERS], answers.rows, search_answer)
    # A pair counts as a look-alike only if no sheet lists it for another reason.
    lookalike_flags = answers.rows.groupby(["a", "b"], as_index=False)["lookalike"].min()
    verdicts = verdicts.merge(lookalike_flags, how="left")
    verdicts = verdicts[["answer", "weight", "lookalike"]].assign(
        draw=search_answer.index.get_indexer(verdicts["a"]), member=record_of_id[verdicts["b"]]
    )

    drawn = record_of_id[search_answer.index]
    n_population = len(records_of_source(job.tuple_ids, drawn_from))
    strata = _read_strata(sheets, job, drawn, n_population)
    return ReviewedRecords(
        job.tuple_ids,
        drawn,
        search_answer.to_numpy(),
        verdicts,
        strata,
        drawn_from,
        poll.verdict_error_rate,
    )


def _require_same_records(sheets: Sheets, n_records: int) -> None:
    # The last row of each drawn record notes the number of all records.
    rows_by_draw = sheets.seals.sort_values("item").groupby(["frame", "round", "stratum"])
    noted = rows_by_draw["size"].last()
    differing = noted[noted != n_records]
    if len(differing):
        raise DataError(
            f"The sheet was drawn from {differing.iloc[0]:,} records, and there are {n_records:,}",
            "Use the same records as when the sheet was drawn, including the records that have no "
            "duplicate.",
        )


def _require_searches(answers: Answers, verdicts: pd.DataFrame, search_answer: pd.Series) -> None:
    """Refuse a blank search, unless the sheet made the search optional."""
    rows = answers.rows
    is_required = search_answer.index.isin(rows["a"][~rows["optional"]])
    # If nothing at all is answered, a blank does not show that a reviewer has seen the sheet.
    is_untouched = verdicts["answer"].isna().all()
    is_lacking = search_answer.isna() & (is_required | is_untouched)
    if is_lacking.any():
        raise DataError(
            f"Every drawn record needs an answer in 'duplicates', and {is_lacking.sum():,} "
            "are blank",
            "List the ids of its duplicates with ; between them, or write none, or ? if you "
            "cannot tell.",
            noun="record",
            offenders=answers.tuple_ids.take(search_answer.index[is_lacking].to_numpy()),
        )


def _source_drawn_from(sheets: Sheets) -> str | None:
    """Return the one source that all sheets were drawn from, or None for all records."""
    sources: set[str | None] = set()
    for part in sheets.parts:
        if part.seals.empty:
            sources.add(None)
        for note in part.seals["note"].unique():
            hexadecimal = read_note(note).get("source")
            sources.add(None if hexadecimal is None else bytes.fromhex(hexadecimal).decode())
    if len(sources) > 1:
        names = sorted("all records" if name is None else repr(name) for name in sources)
        raise DataError(
            f"The sheets of records were drawn from {' and from '.join(names)}, so together they "
            "are not a random sample",
            "Estimate from each sheet by itself, or draw one new sheet and reuse these answers "
            "with {}.",
            [Option("known")],
        )
    return sources.pop()


def _read_strata(sheets: Sheets, job: Job, drawn: Ints, n_population: int) -> RecordStrata:
    """Return the strata of the drawn records, which must be the same on all sheets."""
    # A row's word is "fingerprint-stratum-size" for a draw by risk, and else "".
    notes = sheets.seals["note"]
    words = notes.map({note: read_note(note).get(RISK, "") for note in notes.unique()})
    fingerprints = {word.partition("-")[0] for word in words.unique()}
    if any(part.seals.empty for part in sheets.parts):
        fingerprints.add("")
    if len(fingerprints) > 1:
        raise DataError(
            "The sheets of records were not all drawn with one focus and the same strata, so "
            "together they are not a random sample. (A sheet of fewer than 50 records has fewer "
            "strata than a larger sheet)",
            "Estimate from the last sheet alone. When you draw it, you can reuse the other "
            "sheets' answers with {}.",
            [Option("known")],
        )
    if not any(fingerprints):
        return RecordStrata.single(len(drawn), n_population)

    drawn_ids = []
    for part in sheets.parts:
        # A part's answers are its rows, followed by the ids that were typed.
        answers = part.answers(job)
        drawn_ids.append(answers.tuple_ids.take(answers.rows["a"].to_numpy()[: len(part.table)]))
    id_of_row = ids.concat(*drawn_ids)
    is_first = ~ids.to_series(id_of_row).duplicated().to_numpy()
    words = words[is_first].iloc[ids.find(job.tuple_ids.take(drawn), id_of_row.filter(is_first))]
    stratum, size = words.str.split("-", expand=True)[[1, 2]].to_numpy(np.int64).T
    return RecordStrata(stratum, groups.max_by(stratum, size, stratum.max() + 1))


def _add_weights(
    verdicts: pd.DataFrame, rows: pd.DataFrame, search_answer: pd.Series
) -> pd.DataFrame:
    """Give each verdict the number of candidates that it stands for.

    That is 1, unless a record's list was too long and the reviewer did not search. If 60 rows were
    then sampled from 300 candidates, each has the weight 5.
    """
    has_typed_id = search_answer.index.isin(rows["a"][rows["typed"]])
    is_searched = (search_answer == 0) | (search_answer.notna() & has_typed_id)
    listed = rows[rows["optional"] & ~rows["typed"] & (rows["b"] != OTHERS)]
    listed = listed[~listed["a"].isin(search_answer.index[is_searched])]
    listed = listed.drop_duplicates(["a", "round", "b"])
    # `size` is the number of candidates that a row was sampled from, or 0 if it was not sampled.
    by_list = listed.assign(is_sampled=listed["size"] > 0).groupby(["a", "round"])
    n_sampled = by_list["is_sampled"].transform("sum")
    listed = listed.assign(weight=(listed["size"] / n_sampled.clip(lower=1)).clip(lower=1))

    # If a record with a cut list is on several sheets, their samples would stand for its
    # candidates twice. So only the list that stands for the most candidates is kept.
    of_cut_records = listed[listed["a"].isin(listed["a"][n_sampled > 0])]
    n_represented = of_cut_records.groupby(["a", "round"])["weight"].sum()
    widest = n_represented.sort_values(kind="stable").groupby("a").tail(1)
    widest_lists = widest.index.to_frame(index=False)
    verdicts = verdicts.merge(listed.merge(widest_lists)[["a", "b", "weight"]], how="left")

    typed_pairs = pd.MultiIndex.from_frame(rows.loc[rows["typed"], ["a", "b"]])
    is_typed = pd.MultiIndex.from_frame(verdicts[["a", "b"]]).isin(typed_pairs)
    has_whole_list = ~verdicts["a"].isin(widest_lists["a"])
    is_kept = has_whole_list | is_typed | verdicts["weight"].notna()
    return verdicts[is_kept].fillna({"weight": 1.0})
