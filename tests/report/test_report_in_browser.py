"""Each kind of report, in a real browser."""

import re

import pytest
from browsers import only_chromium, watched
from reports import KINDS, MARKUP, awkward_report

pytestmark = only_chromium


@pytest.mark.parametrize("kind", KINDS)
def test_the_page_is_quiet_fits_and_keeps_text_as_text(browser, tmp_path, kind):
    path = tmp_path / "report.html"
    awkward_report(kind).save(path)
    page, events = watched(browser)
    page.goto(path.as_uri())
    assert [event for event in events if not event.startswith("data:")] == [path.as_uri()]
    assert page.title() == page.inner_text("h1") == MARKUP
    assert page.locator("#mine, script").count() == 0
    assert page.locator(".example td", has_text=MARKUP).count() > 0
    pictures = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert len(pictures) == (7 if kind == "uncertain" else 2) and all(pictures)
    # 673 pixels are the width of A4 within its margins.
    views = [("screen", 320), ("screen", 720), ("screen", 1280), ("print", 673)]
    # The other kinds share their layout with these two, and are seen at the narrowest width only.
    is_seen_in_full = kind in ("uncertain", "audit")
    for media, width in views if is_seen_in_full else views[:1]:
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        spills = (
            "[...document.querySelectorAll('td')].filter(c => c.scrollWidth > c.clientWidth + 1)"
        )
        assert page.evaluate(f"{spills}.length") == 0
        if width == 320:
            assert page.locator(".example td").first.bounding_box()["width"] > 100
    if not is_seen_in_full:
        return
    # A4 is 595 by 842 points, and browsers round that differently.
    sizes = re.findall(rb"/MediaBox \[0 0 (\d+)\S* (\d+)", page.pdf(prefer_css_page_size=True))
    assert {(int(wide) // 5, int(high) // 5) for wide, high in sizes} <= {(118, 168), (119, 168)}
    assert sizes


def test_a_notebook_shows_the_page_in_a_frame(browser):
    page, events = watched(browser)
    page.set_content(awkward_report("gold")._repr_html_())
    assert page.frame_locator("iframe").locator("h1").inner_text() == MARKUP
    assert page.locator("h1, #mine").count() == 0
    assert [event for event in events if not event.startswith("data:")] == []
