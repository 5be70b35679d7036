"""What a reviewer types on a page is text, and what the command would refuse is caught there."""

import itertools
import random

import pandas as pd
import pytest
from browsers import also_in_firefox
from clerks import candidates, example, pairs, two_tables

import pdeval
from pdeval import sampling

# Together, these hold every key that is a command.
WORDS = ["none", "yes", "no", "why?", "next", "good", "quick fix", "x y n g", "cannot find"]
KINDS = {
    "pairs": lambda: pairs(2),
    "candidates": lambda: candidates(2)[:3],
    "records": lambda: example()[1].dedup.review_sheet(2, unit="records", rng=0),
    "worklist": lambda: example()[0].worklist(2, 0.8),
    "items": lambda: sampling.draw(range(9), 2, rng=0),
    "correspondences": lambda: pdeval.alignments.read("data/reference.sssom.tsv")[:2],
}
BOXES = "input[type=text]:visible, textarea:visible"


# A sheet of records has every kind of box, so it stands for the others in Firefox.
@pytest.mark.parametrize(
    "kind",
    [pytest.param(kind, marks=also_in_firefox if kind == "records" else ()) for kind in KINDS],
)
def test_wherever_a_box_is_shown_random_words_go_into_it_and_answer_nothing(review, kind):
    sheet = KINDS[kind]()
    rng, clerk = random.Random(kind), review(sheet)
    notes, searches, kinds_of_row = [], [], set()
    # The words take turns, so that none is repeated before all have been typed.
    words = itertools.cycle(rng.sample(WORDS, len(WORDS)))

    def type_into(box):
        # The reviewer may have clicked anywhere first.
        if rng.random() < 0.5:
            clerk.page.evaluate("document.activeElement.blur()")
        text = (" " if box != "#note" else "\n").join(itertools.islice(words, 2))
        clerk.type(text)
        assert clerk.page.input_value(box) == text
        return text

    for _ in range(len(sheet)):
        is_search = clerk.page.locator(BOXES).count() > 0
        searches.append(type_into("#duplicates") if is_search else None)
        clerk.click("Note")
        notes.append(type_into("#note"))
        clerk.press("Escape")
        # These two dialogs are the same on every row, so they open once on each kind of row.
        if is_search not in kinds_of_row:
            kinds_of_row.add(is_search)
            clerk.click("Find")
            type_into("#query")
            clerk.press("Escape")
            clerk.click("Help")
            clerk.type("why not any")
            clerk.press("Escape")
        clerk.click("Next")
        if is_search:
            clerk.click("Keep it as it is")
    saved = pdeval.read_table(clerk.save())
    assert saved["correct"].isna().all() and sorted(saved["review_note"]) == sorted(notes)
    typed = saved["duplicates"].dropna().tolist() if "duplicates" in saved else []
    assert typed == [text for text in searches if text]
    assert bool(typed) == (kind in ("candidates", "records"))


@also_in_firefox
def test_a_note_is_for_the_pair_just_answered_unless_it_is_moved(review):
    clerk = review(pairs())
    clerk.type("cbefore")
    clerk.press("Escape")
    clerk.type("ycahead")
    assert clerk.place == "Pair 1 of 4"
    clerk.click("It is for pair 2")
    clerk.click("Done")
    clerk.type("nyctwo\nlines")
    clerk.press("Control+Enter", "?")
    assert clerk.saved() == ["yes", "no", "yes", "?"]
    assert clerk.saved("review_note") == ["before", "ahead", "two\nlines", None]


def test_the_enter_that_ends_a_composed_word_does_not_end_a_search(review):
    clerk = review(example()[1].dedup.review_sheet(2, unit="records", rng=0))
    clerk.type("7")
    composing = "new KeyboardEvent('keydown', {key: 'Enter', keyCode: 229, bubbles: true})"
    clerk.page.evaluate(f"duplicates.dispatchEvent({composing})")
    assert clerk.place == "Record 1 of 2"


def test_text_that_is_no_id_is_caught_and_typed_ids_are_listed(review):
    clerk = review(example()[1].dedup.review_sheet(5, unit="records", rng=0))
    for text, reason in [("n", "an id"), ("12, 15", "Put ; between"), ("none; 7", "beside")]:
        clerk.page.fill("#duplicates", text)
        clerk.press("Enter")
        assert reason in clerk.read("#message")
        clerk.press("Enter")
    clerk.page.fill("#duplicates", "12; 15")
    clerk.type("\n0\n0\n0\n0\n")
    assert "0 was typed for several unrelated records" in clerk.read("#message")
    clerk.click("Keep it as it is")
    assert clerk.place == "Some answers need a second look"
    clerk.press("f")
    assert clerk.read("#found-count") == "5 rows with typed ids or a note"
    clerk.page.locator("#found button", has_text="12; 15").click()
    assert clerk.place == "Record 1 of 5"


def test_an_id_that_either_table_may_have_gets_its_table(review):
    audit = two_tables(link_only=False)
    clerk = review(audit.sheet(2, unit="records"))
    clerk.type("x7\n")
    clerk.click("7 is in register")
    clerk.type("x\n")
    assert "register-__-7" in clerk.saved("duplicates")
    assert len(audit.estimate(clerk.save(), 0.5))


def test_contradictions_are_caught_at_once_and_at_the_end(review):
    ids = {"tuple_a": [1, 2, 8, 1], "tuple_b": [2, 3, 9, 3]}
    clerk = review(pd.DataFrame(ids).assign(correct=None))
    clerk.type("yynn")
    labels = ["Pair 4 of 4: No", "Pair 1 of 4: Yes", "Pair 2 of 4: Yes", "Decide later"]
    assert clerk.page.locator("#choices button").all_inner_texts() == labels
    clerk.press("Escape")
    clerk.save()
    assert "If you change one, save again" in clerk.read("#message")
    clerk.press("Escape", "ArrowRight")
    assert clerk.place == "Some answers need a second look"
    with pytest.raises(pdeval.DataError, match="contradiction"):
        pdeval.from_pairs([(1, 2, 0.9), (3, 8, 0.1), (8, 9, 0.1)], decisions=clerk.save())
    clerk.page.locator("#problems button", has_text="Pair 2").click()
    clerk.press("n")
    assert clerk.place == "Everything is answered. Now save."


@pytest.mark.parametrize("one_to_one", [True, False])
def test_two_partners_are_caught_in_a_one_to_one_job(review, one_to_one):
    audit = two_tables(one_to_one=one_to_one)
    clerk = review(audit.sheet(2, unit="records"))
    clerk.type("yy")
    assert clerk.page.is_visible("#message") == one_to_one
    assert ("one_to_one=True" in audit.worklist(1, 0.5)["pdeval_design"][0]) == one_to_one
