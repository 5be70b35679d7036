"""Refusing a table of pairs in which it is not clear which column says what is a match.

A table may hold a matcher's score, its verdict and the truth side by side, under any names. Taking
the wrong one would give wrong figures without any sign. So each check here looks at the *other*
columns, those beside the ids and the chosen score, and raises an error if one of them is a rival.
The checks judge by the columns' names and by a sample of their values.
"""

import re
from collections.abc import Hashable
from typing import TypeVar

import numpy as np
import pandas as pd

from pdeval.arrays.groups import Floats
from pdeval.errors import DataError, Option
from pdeval.inputs.columns import cell_text, known_columns, word_verdicts
from pdeval.inputs.naming import is_like_an_id
from pdeval.io import names
from pdeval.io.numbers import parse_numbers
from pdeval.io.tables import HEAD_ROWS

_LIKE_A_PREDICTION = re.compile(r"pred|verdict|decision|judg|answer|response|hat$")
_LIKE_A_VERDICT = re.compile(
    rf"{_LIKE_A_PREDICTION.pattern}|true|truth|gold|actual|expected|label(?!l?e[rd])|"
    r"class(?!ifier)|(match|link|dup|duplicate)(ed)?$"
)
_LIKE_A_SCORE = re.compile(r"score|weight|prob|sim|conf|dist")
_LIKE_A_CONFIDENCE = re.compile(r"confiden|certain")
# A field has a column for each of a pair's two records. This is the part in which the names differ.
_SIDE = re.compile(r"(?i)^(?:left|right|[lr]table|[lr])[\W_]|[\W_](?:left|right|[abxylr])$|[12]$")
# These are the details of Splink's comparisons, and an index that pandas saved.
_BYSTANDER = re.compile(r"(gamma|bf|tf|mw)_|match_key$|Unnamed: 0$")
# A column of answers has a word for yes, one for no, and at most two for doubt.
_MOST_WORDS = 4
# Up to this many non-matches with a high score may be the truth going against the matcher.
_FEW_SURPRISES = 4
_Rows = TypeVar("_Rows", pd.DataFrame, pd.Series)


def refuse_rivals(answers: pd.Series, others: pd.DataFrame, of_scores: bool) -> None:
    """Refuse answers that were found by their name, if another column may hold answers too.

    With `of_scores`, the caller wants a matcher's output, so a column of scores is a rival as well.
    One of two such columns is the truth and the other a prediction, and nothing says which.
    """
    sampled_answers = cell_text(sample_rows(answers))
    for name, values in _about_the_pair(sample_rows(others)).items():
        if is_like_an_id(name) or cell_text(values).equals(sampled_answers):
            continue
        fewest_words = 1 if of_scores else 2
        has_few_words = is_text(values) and fewest_words <= values.nunique() <= _MOST_WORDS
        has_verdicts = not np.isnan(_apparent_verdicts(values)).all()
        is_verdict = _is_named(name, _LIKE_A_VERDICT) and (has_few_words or has_verdicts)
        if is_verdict or (of_scores and _could_be_a_matchers(name, values)):
            raise DataError(
                f"Either {answers.name!r} or {name!r} could say which pairs are matches, and the "
                f"other may be {'the truth' if of_scores else 'a prediction'}",
                "Name the column to use with {}.",
                [Option("prob")],
            )


def _could_be_a_matchers(name: Hashable, values: pd.Series) -> bool:
    """Tell whether a column could be a matcher's output, which may have any name."""
    has_numbers = not np.isnan(parse_numbers(values)).all()
    could_be_scores = has_numbers and (values.nunique() > 1 or _is_named(name, _LIKE_A_SCORE))
    return could_be_scores or _are_answers(values)


def refuse_graded_rival(score_column: Hashable, others: pd.DataFrame) -> None:
    """Refuse to take a column of only 0 and 1 for the score, beside a column of graded numbers."""
    others = others.drop(columns=known_columns(others, names.OF_SPLINK))
    for name, values in _about_the_pair(sample_rows(others)).items():
        numbers = parse_numbers(values.dropna())
        if np.isnan(numbers).any() or np.isin(numbers, [0, 1]).all():
            continue
        if (numbers != np.floor(numbers)).any() or _is_named(name, _LIKE_A_SCORE):
            raise DataError(
                f"{score_column!r} holds only 0 and 1, so it is a yes/no verdict on which a "
                f"threshold has no effect. The score may be in {name!r} instead",
                "Name the column to use, with {} or {}.",
                [Option("prob", name), Option("prob", score_column)],
            )


def refuse_unknown_scores(others: pd.DataFrame) -> None:
    """Refuse to take every pair as a match, if some column may say which pairs are matches."""
    others = others.drop(columns=known_columns(others, (*names.CLUSTER, *names.REMARKS)))
    about_the_pair = _about_the_pair(others)

    def is_suspect(name: Hashable, filled: pd.Series) -> bool:
        if not len(filled) or name == "Unnamed: 0":
            return False
        if np.isnan(parse_numbers(filled)).mean() <= 0.5 or _are_answers(filled):
            return True
        if name not in about_the_pair:
            return False
        return (
            _is_named(name, _LIKE_A_VERDICT)
            or names.letters(name).endswith(("status", "confidence"))
            or not np.isnan(_apparent_verdicts(filled)).any()
            or (is_text(filled) and 1 < about_the_pair[name].nunique() <= _MOST_WORDS)
        )

    sample = sample_rows(others)
    suspects = [name for name, values in sample.items() if is_suspect(name, values.dropna())]
    if suspects:
        raise DataError(
            "The pairs have columns that could hold scores or answers, but pdeval does not "
            f"recognize their names: {suspects}",
            "If one of them is the probability or label, name it with {}. If every pair is a "
            "match, pass {}. If the column has its own words for yes and no, list them after its "
            "name, as in {}. You can add a third word, for a skipped question, after another "
            "comma. If the column is a distance, where lower means a likelier match, negate it, as "
            "in {}.",
            [
                Option("prob"),
                Option("prob", False),
                Option("prob", f"{suspects[0]}=YES,NO"),
                Option("prob", f"-{suspects[0]}"),
            ],
        )


def refuse_other_scale(score: Floats, column: Hashable, labelled: bool) -> None:
    """Refuse scores outside the range from 0 to 1, in a column whose name promises that range."""
    rule = f"{column} must lie between 0 and 1, but runs from {score.min():g} to {score.max():g}"
    fix = (
        "To use the values as scores that are not probabilities, pass {} and a threshold on their "
        "scale."
    )
    as_scores = Option("prob", column)
    if labelled:
        as_codes = Option("prob", f"{column}=YES,NO")
        fix += " If they are codes for yes and no, pass {}."
        raise DataError(rule, fix, [as_scores, as_codes])
    # The scores of a list of pairs are called prob, whatever their scale.
    if names.usual(column) != "prob":
        raise DataError(rule, f"If these are percentages, divide them by 100. {fix}", [as_scores])


def refuse_confidences(scores: pd.Series, others: pd.DataFrame) -> None:
    """Refuse scores that say how sure a verdict is, so that a sure non-match has a high score."""
    score = parse_numbers(sample_rows(scores))
    is_called_confidence = _is_named(scores.name, _LIKE_A_CONFIDENCE)
    if is_called_confidence and score.max(initial=0) > 1:
        top_of_scale = next((top for top in (5, 10) if score.max() <= top), 100)
        score = score / top_of_scale
    if not len(score) or score.min() < 0 or score.max() > 1:
        return
    for name, values in _about_the_pair(sample_rows(others)).items():
        is_verdict = _is_named(name, _LIKE_A_VERDICT)
        if not is_verdict and not (is_called_confidence and _are_answers(values)):
            continue
        is_no = _apparent_verdicts(values) == 0
        score_of_no = score[is_no]
        if not len(score_of_no) or np.median(score_of_no) <= 0.5:
            continue
        # A probability of a match would be lower for the non-matches, or at least sometimes low.
        is_high_throughout = (
            score.min() >= 0.5
            and np.median(score_of_no) >= np.median(score) - 0.02
            and score_of_no.max() >= score[~is_no].min(initial=np.inf)
        )
        # The truth may go against a few high scores, but the matcher's own verdict does not.
        is_no_accident = len(score_of_no) > _FEW_SURPRISES or _is_named(name, _LIKE_A_PREDICTION)
        if is_called_confidence or (is_high_throughout and is_no_accident):
            raise DataError(
                f"{scores.name!r} is high where {name!r} says no, so it seems to be the confidence "
                "in that verdict, and not the probability of a match",
                f"If so, pass {{}}, or replace the confidence of each non-match by 1 minus the "
                f"confidence. If {name!r} is the truth or just a field, drop that column from this "
                "table.",
                [Option("prob", name)],
            )


def bystanders(others: pd.DataFrame) -> list[Hashable]:
    """Return the columns that cannot be a score's rival, such as the records' own fields."""
    return others.columns.difference(_about_the_pair(others.iloc[:0]).columns, sort=False).tolist()


def sample_rows(table: _Rows) -> _Rows:
    """Take rows from all over a table, since a sorted table starts with a single kind of answer."""
    if len(table) <= HEAD_ROWS:
        return table
    return table.iloc[np.random.default_rng(0).choice(len(table), HEAD_ROWS, replace=False)]


def is_text(values: pd.Series) -> bool:
    """Tell whether a column holds text, none of which reads as a number."""
    if pd.api.types.infer_dtype(values) not in ("string", "categorical") or not values.count():
        return False
    return bool(np.isnan(parse_numbers(values)).all())


def _about_the_pair(table: pd.DataFrame) -> pd.DataFrame:
    """Keep the columns that may describe a pair as a whole, and drop those of its two records."""
    column_names = [str(name) for name in table.columns]
    has_twin = pd.Index([_SIDE.sub("", name) for name in column_names]).duplicated(keep=False)

    def is_kept(name: str, is_twin: bool) -> bool:
        # Some twins are no fields: a merge leaves pred_x and pred_y, and two reviewers label_1
        # and label_2.
        is_twin_verdict = is_twin and name[-1] in "xy12" and _is_named(name, _LIKE_A_VERDICT)
        return not _BYSTANDER.match(name) and (not is_twin or is_twin_verdict)

    kept = table.loc[:, list(map(is_kept, column_names, has_twin))]
    # A review sheet's notes and reviewers say nothing about a match, even if they read "no" or 1.
    return kept.drop(columns=known_columns(kept, (*names.DESIGN, *names.REMARKS)))


def _is_named(name: Hashable, pattern: re.Pattern[str]) -> bool:
    return bool(pattern.search(names.letters(name)))


def _apparent_verdicts(values: pd.Series) -> Floats:
    """Read what cells seem to say, also where a reason follows, as in "No, these are twins"."""
    text = cell_text(values)
    without_reason = text.str.replace(r"(?is)^\W*(yes|no)\b.*", r"\1", regex=True)
    numbers = parse_numbers(text)
    return np.where(np.isin(numbers, [0, 1]), numbers, word_verdicts(without_reason))


def _are_answers(values: pd.Series) -> bool:
    """Tell whether most cells say yes or no. Both must occur, or f and m would pass for answers."""
    answers = _apparent_verdicts(values.dropna())
    return 0 in answers and 1 in answers and bool(np.isnan(answers).mean() <= 0.5)
