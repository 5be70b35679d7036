"""Which column of a table of pairs holds the scores or the answers, and reading it.

A *score* is a matcher's number, such as a probability. An *answer* or *verdict* is a yes or a no.
Where a column of another meaning could be mistaken for them, `score_columns` refuses the table, and
the user names the column with ``prob=``.
"""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pdeval.arrays.groups import Floats
from pdeval.errors import DataError
from pdeval.inputs.checks import score_columns
from pdeval.inputs.checks.score_columns import refuse_rivals
from pdeval.inputs.columns import UNSURE, cell_text, optional_column, verdicts, word_verdicts
from pdeval.inputs.pair_table import PairTable
from pdeval.io import names
from pdeval.io.numbers import numbers, parse_numbers
from pdeval.io.tables import HEAD_ROWS

# Arithmetic in 32 bits can be off by this much.
_ROUNDING = 1e-6


@dataclass(frozen=True)
class ScoreColumn:
    """How the scores or answers are read. This is decided once, and holds for any part of a table.

    If `labelled`, the column holds answers. If those are `in_words`, such as yes and no, they may
    be unsure only if `allows_unsure`. If `is_clipped`, the scores are cut off at 0 and 1.
    """

    name: Hashable
    labelled: bool
    in_words: bool = False
    allows_unsure: bool = False
    is_clipped: bool = False

    def read(self, table: pd.DataFrame, pairs: PairTable) -> PairTable:
        """Add the scores of a table's rows to their pairs."""
        role = "answer" if self.labelled else "score"
        roles = {**pairs.roles, role: self.name}
        pairs = replace(pairs, labelled=self.labelled, column=self.name, roles=roles)
        if self.in_words:
            answered = replace(pairs, score=verdicts(table[self.name]))
            return answered if self.allows_unsure else require_sure(answered)
        score = numbers(table[self.name])
        is_blank = np.isnan(score)
        if is_blank.any():
            raise DataError(
                f"Every pair needs a score in {self.name!r}",
                "Fill in the blank scores. For a pair that the matcher rejected, use 0 or the "
                "lowest score.",
                noun="pair",
                offenders=pairs.ids_of(is_blank),
                check="blank_score",
            )
        return replace(pairs, score=score.clip(0, 1) if self.is_clipped else score)


def read_scores(
    table: pd.DataFrame, pairs: PairTable, id_columns: list[Hashable], prob: Hashable
) -> tuple[PairTable, ScoreColumn | None]:
    """Add the scores or answers to pairs that were read from the `id_columns`, and say how.

    `prob` is the user's argument: the column's name, None to find it, or False for no scores.
    """
    if prob is False:
        return pairs, None
    name = score_column(table, prob)
    others = table.drop(columns=[*id_columns, name], errors="ignore")
    if name is None:
        score_columns.refuse_unknown_scores(others)
        return pairs, None

    values = table[name]
    labelled = _holds_answers(values)
    is_found_by_name = prob is None
    if is_found_by_name and (labelled or name == names.PREDICTED):
        # The column holds verdicts, so a column of scores beside it may be what the user meant.
        refuse_rivals(values, others, of_scores=True)
    in_words = labelled and bool(np.isnan(parse_numbers(values)).any())
    column = ScoreColumn(name, labelled, in_words, allows_unsure=names_unsure_words(prob))
    pairs = column.read(table, pairs)
    if in_words:
        return pairs, column

    score = pairs.scores
    if _has_rounding_errors(score):
        column = replace(column, is_clipped=True)
        pairs = column.read(table, pairs)
    # The column may still be the wrong one: a verdict beside the real score, a percentage, or the
    # confidence in a verdict. Splink's own columns are known to be no such confidence.
    if is_found_by_name and not labelled and _are_zero_or_one(score):
        score_columns.refuse_graded_rival(name, others)
    if is_found_by_name and len(score) and not pairs.has_probabilities:
        score_columns.refuse_other_scale(score, name, labelled)
    if not labelled and names.usual(name) not in names.OF_SPLINK:
        score_columns.refuse_confidences(values, others)
    return pairs, column


def score_column(table: pd.DataFrame, prob: Hashable) -> Hashable:
    """Return the name of the column of scores or answers, or None."""
    name = optional_column(table, (*names.PROBABILITY, *names.VERDICT), "prob", prob)
    if name is None and names.PREDICTED in table and table[names.PREDICTED].isin([0, 1]).all():
        return names.PREDICTED
    return name


def _holds_answers(values: pd.Series) -> bool:
    """Tell a column of a reviewer's answers from one of a matcher's scores or predictions."""
    if names.usual(values.name) in names.VERDICT:
        return True
    sample = score_columns.sample_rows(values).dropna()
    has_words = score_columns.is_text(sample) or not np.isnan(word_verdicts(sample)).all()
    return has_words and values.name != names.PREDICTED


def _has_rounding_errors(score: Floats) -> bool:
    """Tell whether scores leave the range from 0 to 1 only by rounding, as 1.0000000002 does."""
    lowest, highest = score.min(initial=0), score.max(initial=1)
    is_outside = lowest < 0 or highest > 1
    return bool(is_outside and lowest >= -_ROUNDING and highest <= 1 + _ROUNDING)


def _are_zero_or_one(score: Floats) -> bool:
    # The first rows usually hold another value already.
    return all(np.isin(rows, [0, 1]).all() for rows in (score[:HEAD_ROWS], score))


def with_words(table: pd.DataFrame, prob: Hashable) -> pd.DataFrame:
    """Translate a column that the user named with its words, as in judgement=same,different,skip.

    The column is replaced by one that is called `prob`, and that holds yes, no and ?.
    """
    if not isinstance(prob, str) or "=" not in prob or prob in table:
        return table
    name, _, word_lists = prob.partition("=")
    column = optional_column(table, (), "prob", name)
    if word_lists.count(",") not in (1, 2):
        raise DataError(
            f"{prob!r} must have a comma between the word for yes and the word for no",
            "A word for unsure may follow after another comma, as in accept,reject,ignore. Put / "
            "between several words that mean the same.",
        )
    meaning: dict[str, str] = {}
    for words, answer in zip(word_lists.lower().split(","), ["yes", "no", "?"], strict=False):
        # A slash may separate several words, or be part of one, as in n/a.
        meaning |= {word.strip(): answer for word in (words, *words.split("/"))}
    text = cell_text(table[column]).str.lower()
    # A column of codes may have been stored as floats, so that 1 reads 1.0.
    answers = text.map(meaning).fillna(text.str.removesuffix(".0").map(meaning)).fillna(text)
    return table.drop(columns=column).assign(**{prob: answers})


def names_unsure_words(prob: Hashable) -> bool:
    """Tell whether the user named a column with words for unsure, beside those for yes and no."""
    return isinstance(prob, str) and prob.partition("=")[2].count(",") == 2


def require_sure(pairs: PairTable) -> PairTable:
    """Refuse pairs with an unsure answer. Return them marked as holding answers."""
    is_unsure = pairs.scores == UNSURE
    if is_unsure.any():
        raise DataError(
            "Labelled pairs must be sure, but some are answered as unsure or have a tied vote",
            "Answer each of them with yes or no, because leaving out the hard cases would bias the "
            "scores.",
            noun="pair",
            offenders=pairs.ids_of(is_unsure),
            check="unsure_answer",
        )
    return replace(pairs, labelled=True)
