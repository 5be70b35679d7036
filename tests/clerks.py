"""`Clerk` plays a reviewer at a review page in a browser. The functions make sheets to review."""

import functools
import json

import pandas as pd
from browsers import download, watched

import pdeval
from pdeval import sampling

KEYS = {"yes": "y", "no": "n", "?": "?"}


class Clerk:
    """One tab, which must stay quiet: no error, no message, and no request but for its file."""

    def __init__(self, profile, path):
        self.path = path
        self.page, self.events = watched(profile)
        self.page.set_default_timeout(10_000)
        self.page.goto(path.as_uri())

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def type(self, text):
        self.page.keyboard.type(text)

    def click(self, name):
        self.page.get_by_role("button", name=name).first.click()

    def read(self, selector):
        return self.page.inner_text(selector)

    @property
    def place(self):
        """The text that says where in the sheet the reviewer is, or that it is finished."""
        return self.read("#outcome" if self.page.is_visible("#finish") else "#place")

    def download(self, action):
        return download(self.page, action, self.path.parent)

    def save(self):
        return self.download(lambda: self.press("Control+s"))

    def saved(self, column="correct"):
        """Save the answers, and return one column of the saved file."""
        return [row[column] for row in json.loads(self.save().read_text(encoding="utf-8"))]

    def load(self, file):
        """Load a file of earlier answers, and wait for the page's reply."""
        self.page.set_input_files("#file", file)
        done = self.page.locator("#message[open], #status:has-text('Loaded')")
        done.first.wait_for()

    def fill(self, filled):
        """Give the answers of a filled sheet, by keyboard."""
        order = json.loads(self.page.text_content("#sheet"))["order"]
        for row in filled.iloc[order].to_dict("records"):
            if isinstance(row.get("correct"), str):
                self.press(KEYS[row["correct"]])
                continue
            if isinstance(row["duplicates"], str):
                self.type(row["duplicates"])
            self.press("Enter")

    def assert_quiet(self):
        events = {event for event in self.events if not event.startswith("blob:")}
        assert events <= {self.path.as_uri()}


@functools.cache
def example():
    """Return the audit, the result, the records and the truth of data/."""
    pairs, records, gold = (
        pdeval.read_table(f"data/{name}.csv") for name in ("predictions", "records", "gold")
    )
    result = pdeval.from_pairs(pairs, tuples=records, threshold=0.1)
    truth = gold.set_index("unique_id")["entity_id"]
    return pdeval.Audit(pairs, records=records), result, records, truth


def truthfully(sheet):
    """Answer a sheet from the example's truth, and leave the optional searches."""
    *_, truth = example()
    rows = sheet.to_dict("records")
    for row in rows:
        record = row.get("tuple_id", row.get("tuple_a"))
        candidate = row.get("tuple_b")
        if pd.notna(candidate):
            row["correct"] = "yes" if truth[record] == truth[candidate] else "no"
        elif not row.get("question", "").startswith("optional"):
            listed = [other.get("tuple_b") for other in rows if other.get("tuple_a") == record]
            members = truth.index[truth == truth[record]]
            unlisted = [member for member in members if member not in (record, *listed)]
            row["duplicates"] = "; ".join(map(str, unlisted)) or "none"
    answers = [name for name in ("correct", "duplicates") if name in sheet]
    return sheet.assign(**{name: [row[name] for row in rows] for name in answers})


def candidates(n, names=None):
    """Draw two of n + 1 records, each of which has all the others as candidates."""
    links = [(0, other, 0.9) for other in range(1, n + 1)]
    names = names or [f"Ann {i}" for i in range(n + 1)]
    records = pd.DataFrame({"id": range(n + 1), "name": names})
    result = pdeval.from_pairs(links, tuples=records, threshold=0.5)
    return result.dedup.review_sheet(2, records=records, unit="records", candidates=True, rng=0)


@functools.cache
def two_tables(**options):
    """Return an audit of the example that links a census to a register."""
    tables = {name: f"data/two_tables/{name}.csv" for name in ("census", "register")}
    return pdeval.Audit("data/two_tables/predictions.csv", records=tables, **options)


def pairs(n=4, start=0):
    """Draw all of some pairs, with one field."""
    ids = range(start, start + n)
    table = {"tuple_a": [f"a{i}" for i in ids], "tuple_b": [f"b{i}" for i in ids]}
    return sampling.draw(pd.DataFrame(table).assign(name_a="Anna", name_b="Anne"), n, rng=0)
