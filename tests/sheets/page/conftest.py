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


@pytest.fixture
def review(profile, tmp_path):
    """Open a tab on a sheet, or on a page that is written already."""
    clerks = []

    def start(sheet=None, name="review.html", profile=profile):
        if sheet is not None:
            sampling.write_sheet(sheet, tmp_path / name)
        clerks.append(Clerk(profile, tmp_path / name))
        return clerks[-1]

    yield start
    for clerk in clerks:
        clerk.page.close()
    for clerk in clerks:
        clerk.assert_quiet()
