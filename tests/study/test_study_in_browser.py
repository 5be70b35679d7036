import json

from browsers import browser, only_chromium  # noqa: F401
from clerks import Clerk
from studies import small

import pdeval


@only_chromium
def test_from_add_to_done_through_the_pages_and_their_downloads(browser, tmp_path):  # noqa: F811
    pairs, records, truth = small(40)
    study = pdeval.Study(tmp_path)
    status = study.add(pairs, records=records, reviewers=["ann", "bo"], n=20, count=12, worklist=3)
    profile = browser.new_context()
    while not status.done:
        for reviewer, n_owed in status.owed.items():
            clerk = Clerk(profile, tmp_path / "to_review" / f"review-{reviewer}.html")
            assert clerk.read("#count") == f"0 of {n_owed} answered"
            content = json.loads(clerk.page.text_content("#sheet"))
            settled = set()
            for draw, (a, b) in zip(content["groups"], content["records"], strict=True):
                if draw not in settled:
                    clerk.press("y" if truth[a] == truth[b] else "n")
                if truth[a] == truth[b]:
                    settled.add(draw)
            assert clerk.place.startswith("Everything is answered")
            saved = clerk.save()
            saved.rename(tmp_path / "answers" / f"{status.round}-{saved.name}")
            clerk.assert_quiet()
            clerk.page.close()
        earlier_round, status = status.round, study.update()
        assert not status.problems and (status.done or status.round > earlier_round)

    for sheet in study.sheets:
        sheet = sheet.dropna(subset="correct")
        a, b = (sheet[side].astype(str).map(truth) for side in ("tuple_a", "tuple_b"))
        assert ((a == b) == (sheet["correct"] == "yes")).all()
    assert "n_clusters" in study.estimate().index and (tmp_path / "clusters.csv").exists()
