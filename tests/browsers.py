"""A fixture that starts Chromium or Firefox through Playwright, and helpers for tests of pages."""

import re
import shutil
from pathlib import Path

import pytest

PROGRAMS = {"chromium": ["chromium", "google-chrome"], "firefox": ["firefox-esr", "firefox"]}
# The folder into which each running browser downloads.
DOWNLOADS = {}
# Firefox is several times slower to drive. So a test runs there only if it has this mark, for
# storage, downloads, keys or layout, or if pytest is given --all-in-firefox.
also_in_firefox = pytest.mark.also_in_firefox
only_chromium = pytest.mark.parametrize("browser", ["chromium"], indirect=True)


@pytest.fixture(scope="module", params=PROGRAMS)
def browser(request, tmp_path_factory):
    api = pytest.importorskip("playwright.sync_api", reason="needs the browser extra")
    program = next(filter(None, map(shutil.which, PROGRAMS[request.param])), None)
    if program is None:
        pytest.skip(f"needs {request.param} on the PATH")
    # This channel drives Mozilla's own build, where Playwright would otherwise need a patched one.
    channel = "moz-firefox" if request.param == "firefox" else None
    with api.sync_playwright() as playwright:
        downloads = tmp_path_factory.mktemp("downloads")
        options = {"executable_path": program, "channel": channel, "downloads_path": downloads}
        launched = playwright[request.param].launch(**options)
        DOWNLOADS[launched] = downloads
        yield launched


def download(page, action, folder):
    """Move the file that an action downloads into a folder."""
    browser = page.context.browser
    if browser.browser_type.name == "chromium":
        with page.expect_download() as started:
            action()
        file = folder / started.value.suggested_filename
        started.value.save_as(file)
        return file
    # Firefox downloads a page's own data without telling Playwright, so the folder is watched.
    action()
    for _ in range(2000):
        files = list(DOWNLOADS[browser].iterdir())
        if len(files) == 1 and files[0].suffix == ".json" and files[0].stat().st_size:
            return Path(shutil.move(files[0], folder / files[0].name))
        page.wait_for_timeout(10)
    raise TimeoutError(f"Firefox downloaded {files}")


def watched(browser):
    """Open a page that blocks the network, and return it with a log of its errors and requests."""
    page = browser.new_page()
    events = []
    page.on("pageerror", lambda error: events.append(str(error)))
    page.on("console", lambda message: events.append(message.text))
    page.on("request", lambda request: events.append(request.url))
    page.route(re.compile("^https?:"), lambda route: route.abort())
    return page, events
