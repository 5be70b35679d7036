import pytest
from browsers import browser  # noqa: F401
from clerks import Clerk

from pdeval import sampling

LAPTOP = {"width": 1280, "height": 650}


@pytest.fixture
def new_profile(browser):  # noqa: F811
    """Make browser profiles, each with storage of its own."""
    made = []

    def make():
        made.append(browser.new_context(viewport=LAPTOP))
        return made[-1]

    yield make
    for profile in made:
        profile.close()


@pytest.fixture(scope="module")
def profile(browser):  # noqa: F811
    """The usual one, which tests share since it is slow to start. Their pages' paths differ."""
    return browser.new_context(viewport=LAPTOP)


@pytest.fixture(scope="module")
def finished_clerks(profile):
    """At most one clerk, whose tab the next test takes over, since a tab is slow to open."""
    return []


def is_reusable(page, profile):
    return (
        not page.is_closed()
        and page.context is profile
        and page.viewport_size == LAPTOP
        and len(page.frames) == 1
    )


@pytest.fixture
def review(profile, finished_clerks, tmp_path):
    """Open a tab on a sheet, or on a page that is written already."""
    clerks, usual = [], profile

    def start(sheet=None, name="review.html", profile=profile):
        if sheet is not None:
            sampling.write_sheet(sheet, tmp_path / name)
        finished = finished_clerks.pop() if finished_clerks and profile is usual else None
        clerks.append(Clerk(profile, tmp_path / name, successor_of=finished))
        return clerks[-1]

    yield start
    for clerk in clerks:
        if not finished_clerks and is_reusable(clerk.page, profile):
            # This round trip lets the tab's last messages arrive before they are checked.
            clerk.page.evaluate("0")
            finished_clerks.append(clerk)
        else:
            clerk.page.close()
    for clerk in clerks:
        clerk.assert_quiet()
