"""What a reviewer sees on a page, and what the keys and buttons do."""

import functools
from pathlib import Path

import pandas as pd
import pytest
from browsers import also_in_firefox, only_chromium
from clerks import candidates, example, pairs, two_tables

import pdeval
from pdeval import sampling

AXE = Path(__file__).parents[3] / "node_modules" / "axe-core" / "axe.min.js"
MARKUP = '</script><!--<script><img id="mine" src="x.png" onerror="alert(1)">&amp;$style'


def test_keys_and_buttons_answer_go_back_and_find_what_is_left(review):
    clerk = review(pairs(6))
    clerk.press("y", "Shift+N", "y", "ArrowLeft", "ArrowLeft")
    assert (clerk.place, clerk.read("#answered")) == ("Pair 2 of 6", "Answered: No")
    clerk.press("?")
    assert clerk.place == "Pair 3 of 6"
    for name in ("Next", "Next", "No N", "Back", "Yes Y"):
        clerk.click(name)
    clerk.click("No N")
    assert clerk.place == "1 of 6 still needs an answer"
    assert clerk.saved() == ["yes", "?", "yes", None, "yes", "no"]
    clerk.press("q")
    assert clerk.place == "Pair 2 of 6"
    clerk.press("o")
    assert clerk.place == "Pair 4 of 6"


@also_in_firefox
def test_only_a_plain_key_answers(review):
    clerk = review(pairs())
    for _ in range(3):
        clerk.page.keyboard.down("y")
    clerk.page.keyboard.up("y")
    clerk.press("Control+y", "Alt+n", "Meta+n", "Enter", "Space")
    clerk.click("No N")
    clerk.click("Help")
    clerk.press("y", "Escape")
    assert clerk.saved() == ["yes", "no", None, None]


def test_known_answers_are_passed_over_and_an_empty_sheet_says_so(review):
    clerk = review(pairs().assign(correct=[True, None, "N", None]))
    assert (clerk.place, clerk.read("#count")) == ("Pair 2 of 4", "2 of 4 answered")
    clerk.press("n")
    assert clerk.place == "Pair 4 of 4"
    clerk.press("ArrowLeft")
    assert clerk.place == "Pair 2 of 4"
    assert clerk.saved() == ["yes", "no", "no", None]
    clerk = review(pairs()[:0], "empty.html")
    clerk.press("y", "ArrowLeft", "ArrowRight", "o", "Control+s")
    assert clerk.place == "There is nothing to review"


def test_other_keyboards_answer_too(review):
    clerk = review(pairs(5))
    send = "all => all.map(([key, code]) => dispatchEvent(new KeyboardEvent('keydown',{key,code})))"
    thai, arabic = [["\u0e31", "KeyY"], ["\u0e37", "KeyN"], ["ฦ", "Slash"]], [["؟", "Digit7"]]
    clerk.page.evaluate(send, [*thai, *arabic, ["н", "KeyY"]])
    assert clerk.saved() == ["yes", "no", "?", "?", "yes"]


def test_a_row_is_found_by_its_ids_or_its_number_and_its_answer_is_cleared(review):
    sheet = pairs(6).assign(correct="yes")
    clerk = review(sheet)
    a, b = sheet.iloc[3][["tuple_a", "tuple_b"]]
    for query, place in [(f"pairs: ('{a}', '{b}').", "Pair 4 of 6"), ("2", "Pair 2 of 6")]:
        clerk.type(f"f{query}\n")
        assert clerk.place == place
        clerk.press("Delete")
    clerk.page.reload()
    assert clerk.saved() == ["yes", None, "yes", None, "yes", "yes"]


def test_each_side_is_headed_by_its_table(review):
    clerk = review(two_tables(one_to_one=True).sheet(2, unit="records", source="census"))
    assert clerk.read("#question").endswith("in census and in register?")
    assert {"census", "register"} <= set(clerk.page.locator(".side").all_inner_texts())
    assert "-__-" not in clerk.read("main") and "from register" in clerk.read("#siblings")
    clerk.press("x")
    assert "if you search register," in clerk.read("#question")

    ids = {"unique_id_l": [1], "unique_id_r": 1, "source_dataset_l": "x", "source_dataset_r": "z"}
    clerk = review(pd.DataFrame(ids).assign(name_l="Ann", name_r="Ann"), "splink.html")
    assert clerk.read("#question").endswith("in x and in z?")
    assert clerk.read("#fields").split() == ["name", "both", "Ann"]


def test_a_worklist_may_be_left_early(review):
    clerk = review(example()[0].worklist(2, 0.8))
    assert "stop and save when you like" in clerk.read("#status")
    clerk.press("y", "ArrowRight")
    assert clerk.place == "1 answered. It is fine to stop here."
    assert clerk.download(lambda: clerk.press("Enter")).is_file()


def test_fields_are_compared_and_the_design_is_not_shown(review):
    fields = {
        "name": ("🦆🦆 Johanna", "🦆🦆 Johanne"),
        "note": (None, "late"),
        "zip": (60621.0, 60621),
        "born": (pd.Timestamp("1990-01-02"),) * 2,
        "town": (None, " "),
    }
    sides = {f"{n}_{s}": [two[i]] for n, two in fields.items() for i, s in enumerate("ab")}
    table = pd.DataFrame({"tuple_a": "x", "tuple_b": "y", **sides, "p": 0.987})
    clerk = review(sampling.draw(table, 1, strata=["likely"]))
    assert clerk.page.locator("#card mark").all_inner_texts() == ["a", "e"]
    assert " ".join(clerk.read("#fields").split()) == (
        "name A 🦆🦆 Johanna B 🦆🦆 Johanne zip both 60621 born both 1990-01-02 note only B late"
    )
    assert "Blank in both: town" in clerk.read("#blank")
    assert not any(word in clerk.read("body") for word in ("likely", "987", "pdeval", "stratum"))


def test_text_stays_text(review):
    odd = f"{MARKUP}\x00\x1b\u202e"
    table = pd.DataFrame({"tuple_a": [f"a{odd}"], "tuple_b": f"b{odd}", f"{odd}_a": odd})
    table[f"{odd}_b"] = pd.Series(["\udc80"], dtype=object)
    sheet = sampling.draw(table.iloc[:, :3], 1).assign(**{f"{odd}_b": table[f"{odd}_b"]})
    clerk = review(sheet.assign(reviewed_by=odd, review_note=odd), "<b id=mine>#%.html")
    shown = f"{MARKUP}‹U+0000›‹U+001B›‹U+202E›"  # noqa: RUF001
    assert clerk.read("body").count(shown) == 6
    assert clerk.page.title() == "Review: <b id=mine>#%"
    clerk.press("c")
    clerk.page.fill("#note", f"{MARKUP} more")
    clerk.page.reload()
    assert clerk.page.locator("#mine").count() == 0
    saved = pdeval.read_table(clerk.save()).iloc[0]
    wanted = [f"a{odd}", odd, f"{MARKUP} more"]
    assert saved[["tuple_a", "reviewed_by", "review_note"]].tolist() == wanted

    clerk = review(candidates(2).assign(name_b=MARKUP), "records.html")
    assert clerk.read("#candidates").count(MARKUP) == 2
    clerk.press("x")
    clerk.page.fill("#duplicates", MARKUP)
    clerk.press("Enter")
    assert MARKUP.split(";")[0] in clerk.read("#message")
    clerk.press("Escape")
    clerk.click("Find")
    assert MARKUP in clerk.read("#found") and clerk.page.locator("#mine").count() == 0


@also_in_firefox
def test_the_policy_stops_requests_and_other_scripts(review):
    clerk = review(pairs())
    assert clerk.page.evaluate("fetch('data:,x').then(() => 'sent', () => 'stopped')") == "stopped"
    add = "document.body.append(Object.assign(document.createElement('script'), {text: 'ran=1'}))"
    assert clerk.page.evaluate(f"{add}, window.ran") is None
    # Firefox reports what it has stopped a moment later.
    clerk.page.wait_for_timeout(300)
    clerk.events.clear()


@also_in_firefox
def test_long_records_fit_a_small_window(review):
    wide = {f"field {i}_{side}": f"value {side}" for i in range(30) for side in "ab"}
    clerk = review(pairs().assign(**wide, text_a="word " * 300, text_b="x" * 900))
    assert clerk.page.is_visible("#more")
    assert clerk.page.evaluate("document.documentElement.scrollHeight") == 650
    # A busy browser can drop a key that scrolls.
    for _ in range(40):
        clerk.press("End")
        clerk.page.wait_for_timeout(250)
        if not clerk.page.is_visible("#more"):
            break
    assert not clerk.page.is_visible("#more")
    # These are a laptop, the same at 200% zoom, and two phones.
    for width, height in ((1366, 650), (683, 325), (390, 664), (320, 568)):
        clerk.page.set_viewport_size({"width": width, "height": height})
        clerk.page.reload()
        button = clerk.page.get_by_role("button", name="Yes").bounding_box()
        cue = clerk.page.locator("#more").bounding_box()
        assert 0 < cue["y"] < button["y"] < height - button["height"]
        spills = "[document.documentElement, card].filter(one => one.scrollWidth > one.clientWidth)"
        assert clerk.page.evaluate(f"{spills}.length") == 0


@only_chromium
def test_axe_finds_no_fault_in_any_state(review, new_profile, tmp_path):
    if not AXE.is_file():
        pytest.skip("needs npm install")
    profile = new_profile()
    profile.add_init_script(path=AXE)
    review = functools.partial(review, profile=profile)

    def check(clerk):
        report = clerk.page.evaluate("axe.run({resultTypes: ['violations'], preload: false})")
        assert [
            (violation["id"], violation["nodes"][0]["html"]) for violation in report["violations"]
        ] == []

    review(pairs(start=9)).press("y")
    clerk = review(example()[0].sheet(8)[:2].assign(reviewed_by="ann"))
    clerk.press("?", "ArrowLeft")
    for scheme in ("dark", "light"):
        clerk.page.emulate_media(color_scheme=scheme)
        check(clerk)
    clerk.click("Help")
    check(clerk)
    clerk.press("Escape")
    clerk.load(tmp_path / "review.html")
    check(clerk)
    for keys in (["Escape", "ArrowRight", "ArrowRight"], ["o", "y"], ["Enter"]):
        clerk.press(*keys)
        check(clerk)
    assert clerk.place == "Everything is answered. Now send the file."
    clerk.click("Copy as text")
    check(clerk)
    for keys in (["Escape", "c"], ["a", "Escape", "f"]):
        clerk.press(*keys)
        check(clerk)

    check(review(pairs()[:0], "empty.html"))
    check(review(sampling.draw(range(9), 2), "items.html"))
    profile.add_init_script("Storage.prototype.setItem = () => { throw new Error(); }")
    clerk = review(candidates(2), "records.html")
    for _ in range(2):
        clerk.press("y")
        check(clerk)
    assert clerk.page.is_visible("#storage-warning") and clerk.page.is_visible("#search")
