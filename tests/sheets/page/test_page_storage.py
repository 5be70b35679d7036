"""A reviewer's work on a page is never lost, and never mixed with another's."""

import functools
import json
import uuid

import pandas as pd
import pytest
from browsers import also_in_firefox
from clerks import example, pairs, truthfully

import pdeval
from pdeval import sampling

BLOCK = """Object.defineProperty(window, "localStorage", {
    get() { throw new DOMException("Denied", "SecurityError"); }
})"""
FILL = """() => {
    for (let size = 2 ** 22, at = 0; size >= 1; size /= 2) {
        try { for (;;) localStorage.setItem(`x${at++}`, "x".repeat(size)); } catch {}
    }
}"""
WARNS = "!dispatchEvent(new Event('beforeunload', {cancelable: true}))"


@also_in_firefox
def test_closing_loses_nothing_and_a_fresh_profile_goes_on_from_the_file(review, new_profile):
    clerk = review(pairs())
    clerk.type("y?chalf a not")
    assert not clerk.page.evaluate(WARNS)
    clerk.page.close()
    clerk = review(pairs())
    assert clerk.place == "Pair 3 of 4" and clerk.page.is_hidden("#fresh")
    name, file = clerk.saved("reviewed_by")[0], clerk.save()

    other = review(profile=new_profile())
    assert other.place == "Pair 1 of 4" and "Load answers" in other.read("#fresh")
    kept = file.rename(file.with_name("kept.json"))
    assert name != other.saved("reviewed_by")[0]
    other.load(kept)
    other.type("ny")
    other.page.reload()
    saved = pdeval.read_table(other.save())
    assert saved["correct"].tolist() == ["yes", "?", "no", "yes"]
    assert (saved["review_note"][1], set(saved["reviewed_by"])) == ("half a not", {name})


@also_in_firefox
def test_sheets_keep_apart_and_tabs_of_one_sheet_keep_together(review, tmp_path):
    first, second, other = review(pairs()), review(), review(pairs(), "other.html")
    first.press("y")
    second.press("ArrowRight", "n")
    first.press("ArrowRight", "ArrowRight", "?")
    other.press("n")
    second.page.get_by_text("3 of 4 answered").wait_for()
    assert first.saved() == second.saved() == review().saved()
    assert first.saved().count(None) == 1
    assert other.saved() == ["no", None, None, None]

    sampling.write_sheet(pairs(), tmp_path / "share.html", reviewers=["ann", "bo"])
    ann, bo = (review(name=f"share-{name}.html") for name in ("ann", "bo"))
    ann.press("y")
    assert (ann.saved(), bo.saved()) == (["yes", None], [None, None])


@also_in_firefox
def test_answers_to_a_sheet_that_was_replaced_are_offered(review):
    audit = example()[0]
    sheet = audit.sheet(2, unit="records")
    filled = truthfully(sheet)
    filled.loc[filled["tuple_b"].isna(), "duplicates"] = "none"
    review(sheet).fill(filled)
    assert review(pairs(), "elsewhere.html").read("#earlier") == ""
    clerk = review(pairs())
    assert clerk.read("#count") == "0 of 4 answered"
    assert "replaced another sheet" in clerk.read("#earlier")
    file = clerk.download(lambda: clerk.click("Download the earlier answers"))
    recovered = audit.sheet(2, unit="records", known=file)
    assert recovered["correct"].dropna().tolist() == filled["correct"].dropna().tolist()
    assert pdeval.read_table(file)["duplicates"].dropna().tolist() == ["none", "none"]
    clerk.page.reload()
    clerk.download(lambda: clerk.click("Download the earlier answers"))
    clerk.click("I have the file")
    clerk.page.reload()
    assert clerk.read("#earlier") == ""


@also_in_firefox
def test_blocked_storage_is_said_and_closing_warns(review, new_profile):
    profile = new_profile()
    profile.add_init_script(BLOCK)
    clerk = review(pairs(), profile=profile)
    assert "does not let the page keep" in clerk.read("#storage-warning")
    clerk.type("yn")
    with clerk.page.expect_event("dialog") as shown:
        clerk.page.close(run_before_unload=True)
    assert shown.value.type == "beforeunload"
    shown.value.dismiss()
    assert clerk.saved() == ["yes", "no", None, None]
    assert not clerk.page.evaluate(WARNS)


@also_in_firefox
def test_full_storage_is_said_and_only_saved_reviews_make_room(review, new_profile):
    review = functools.partial(review, profile=new_profile())
    done, unsaved = review(pairs(), "done.html"), review(pairs(), "unsaved.html")
    done.type("yyyy")
    done.save()
    unsaved.type("n")
    for other in (done, unsaved):
        other.page.close()
    clerk = review(pairs())
    clerk.press("y")
    clerk.page.evaluate(FILL)
    clerk.type("n?")
    assert "storage is full" in clerk.read("#storage-warning")
    assert clerk.page.evaluate(WARNS)
    clerk.click("Forget other reviews")
    assert clerk.page.is_hidden("#storage-warning")
    clerk.page.reload()
    assert clerk.saved() == ["yes", "no", "?", None]
    assert review(name="unsaved.html").place == "Pair 2 of 4"


@also_in_firefox
def test_the_browser_has_room_for_20_000_answers(review, new_profile, tmp_path):
    ids = {side: [str(uuid.uuid4()) for _ in range(20_000)] for side in ("tuple_a", "tuple_b")}
    sheet = pd.DataFrame(ids)
    clerk = review(sheet, profile=new_profile())
    sheet.assign(correct="yes", reviewed_by="ann").to_json(tmp_path / "all.json", orient="records")
    clerk.load(tmp_path / "all.json")
    clerk.page.reload()
    assert clerk.read("#count") == "20,000 of 20,000 answered"


def test_other_files_are_refused(review, tmp_path):
    foreign = review(pairs(start=1), "other.html").save().read_text()
    clerk = review(pairs().assign(reviewed_by="ann"))
    clerk.press("y")
    saved_text = clerk.save().read_text()
    for text, reason in [
        (foreign, "another sheet"),
        (json.dumps(json.loads(saved_text)[:-1]), "another sheet"),
        (saved_text.replace('"ann"', '"bo"'), "another reviewer"),
        (saved_text[:-9], "damaged"),
        (saved_text.replace('"yes"', '"constructor"'), "damaged"),
        ("[null]", "damaged"),
        ("{}", "damaged"),
    ]:
        file = tmp_path / "given.json"
        file.write_text(text)
        clerk.load(file)
        assert reason in clerk.read("#message")
        clerk.press("n", "Enter")
    assert clerk.saved() == ["yes", None, None, None]


@pytest.mark.parametrize(
    ("choice", "wanted"),
    [
        ("Keep those on this page", ["no", "yes", "?", None]),
        ("Use those in the file", ["yes", "yes", "?", None]),
        ("Cancel", ["no", None, "?", None]),
    ],
)
def test_loading_asks_before_it_changes_an_answer(review, tmp_path, choice, wanted):
    sheet = pairs()
    clerk = review(sheet)
    clerk.press("n", "ArrowRight", "?")
    earlier = sheet.assign(correct=["yes", "yes", None, None], reviewed_by="page-1")
    file = tmp_path / "earlier.json"
    earlier.to_json(file, orient="records")
    clerk.load(file)
    assert "in 1 place." in clerk.read("#message")
    clerk.click(choice)
    assert clerk.saved() == wanted
    assert (clerk.saved("reviewed_by")[0] == "page-1") == (choice == "Use those in the file")


@pytest.mark.parametrize("sandbox", ["allow-scripts", "allow-scripts allow-same-origin"])
@also_in_firefox
def test_in_a_sandbox_it_says_how_to_open_it_and_gives_the_answers_as_text(
    review, tmp_path, sandbox
):
    sheet = pairs()
    sampling.write_sheet(sheet, tmp_path / "review.html")
    frame = f'<iframe sandbox="{sandbox}" src="review.html" width="1200" height="600"></iframe>'
    (tmp_path / "jupyter.html").write_text(f'<!doctype html><meta charset="utf-8">{frame}')
    clerk = review(name="jupyter.html")
    inside = clerk.page.frame_locator("iframe")
    assert "Download review.html to your computer" in inside.locator("#message").inner_text()
    inside.get_by_role("button", name="Go on here").click()
    clerk.type("yn?y\n")
    # Keys can reach a sandboxed frame a moment after they are sent.
    inside.locator("#copied").wait_for()
    file = tmp_path / "pasted.json"
    file.write_text(inside.locator("#copied").input_value())
    filled = sheet.assign(correct=["yes", "no", "?", "yes"])
    assert sampling.estimate(file) == sampling.estimate(filled)
    clerk.press("Escape")
    assert inside.locator("#outcome").inner_text() == "Everything is answered. Now save."
    assert inside.locator("#keeping").inner_text() == "Not saved"
    clerk.events.clear()
