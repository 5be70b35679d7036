import numpy as np
import pandas as pd
import pytest
from studies import example

from pdeval.study.identity import RecordTexts, have_become_others


def fields():
    return example()[1].drop(columns="unique_id").astype("string")


def others(new):
    return have_become_others(RecordTexts.of(fields()), RecordTexts.of(new))


def noise(column):
    letters = np.random.default_rng(0).integers(97, 123, (len(column), 9), np.uint8)
    return letters.view("S9").ravel().astype(str)


CLEANINGS = {
    "case and punctuation": lambda t: t.apply(lambda c: c.str.upper().str.replace("-", "/")),
    "joined fields": lambda t: t.iloc[:, 2:].assign(name=t.iloc[:, 1] + ", " + t.iloc[:, 0]),
    "a recoded field": lambda t: t.assign(**{t.columns[1]: noise(t)}),
    "a new field": lambda t: t.assign(code=noise(t)),
    "half of the fields": lambda t: t.iloc[:, 2:],
    "no fields": lambda t: t.iloc[:, :0],
}


@pytest.mark.parametrize("cleaning", CLEANINGS)
def test_cleaning_makes_no_other_record(cleaning):
    assert others(CLEANINGS[cleaning](fields())).mean() < 0.005


def test_replaced_records_are_found_even_if_all_were_cleaned():
    new = fields()
    new.iloc[:50] = new.iloc[500:550].to_numpy()
    is_other = others(new.apply(lambda column: column.str.upper()))
    assert is_other[:50].mean() > 0.9 and not is_other[50:].any()


def test_ids_that_shift_among_near_duplicates_are_found():
    old = pd.DataFrame({"name": [f"{name} smith" for name in ("anna", "anne", "annie", "bo")]})
    new = old.iloc[[1, 2, 0, 3]]
    is_other = have_become_others(RecordTexts.of(old), RecordTexts.of(new))
    assert is_other.tolist() == [True, True, True, False]
