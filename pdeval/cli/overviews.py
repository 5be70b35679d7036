"""What --help says about the command as a whole, and about each subcommand.

The help of each flag stands beside the flag, in parser.py and flags.py.
"""

from typing import NamedTuple


class Overview(NamedTuple):
    """The texts that introduce a subcommand."""

    summary: str  # Its line in the list of subcommands.
    description: str  # What it does, and when to use it.
    examples: dict[str, str]  # From a purpose to the arguments after "pdeval". The tests run them.


INTRODUCTION = """\
Find out how good duplicate detection or record linkage is.

With a gold standard (the true clusters), start with the report:
  pdeval report data/predictions.csv --gold data/gold.csv --threshold 0.8

Without one, start with a study, in which people review a sample of pairs:
  pdeval study linkage --add data/predictions.csv --records data/records.csv"""

_PAIRS = "data/predictions.csv"
_GOLD = "--gold data/gold.csv"
_RECORDS = "--records data/records.csv"

SUBCOMMANDS = {
    "study": Overview(
        "go from scored pairs, through a review, to figures and clusters",
        "This is the recommended way to evaluate a linkage without a gold standard. A study is a "
        "folder. It draws a sample for people to review, reads their answers from FOLDER/answers, "
        "and says what to do next. When the review is done, it has written a report and the final "
        "clusters. The study remembers every option, for this run of the matcher and later runs.",
        {
            "Start a study": f"study linkage --add {_PAIRS} {_RECORDS}",
            "Read the files in linkage/answers, and see what to do next": "study linkage",
            "Make the sample larger": "study linkage -n 600",
        },
    ),
    "evaluate": Overview(
        "print a result's scores against a gold standard",
        "Print precision, recall and other measures of a result. Use this command if you have a "
        "gold standard, and want the figures as a table or as JSON. For a web page with charts and "
        "example errors, use 'pdeval report'. Without a gold standard, use 'pdeval study'.",
        {
            "Score the clusters at one threshold": f"evaluate {_PAIRS} {_GOLD} --threshold 0.8",
            "Score the clusterings that the probabilities allow": f"evaluate {_PAIRS} {_GOLD}",
        },
    ),
    "sweep": Overview(
        "print the scores against a gold standard at every threshold",
        "Print precision, recall and F1 of a matcher's scored pairs at every threshold. Use this "
        "command to choose a threshold if you have a gold standard. Without a gold standard, use "
        "'pdeval study'.",
        {
            "Find the threshold with the best F1": f"sweep {_PAIRS} {_GOLD}",
            "Compare three thresholds": f"sweep {_PAIRS} {_GOLD} --thresholds 0.5 0.8 0.95",
        },
    ),
    "report": Overview(
        "write a web page on a result's quality against a gold standard",
        "Write one web page on the quality of a result, with its main figures, charts and example "
        "errors. This is the recommended way to evaluate a linkage if you have a gold standard. "
        "Without a gold standard, use 'pdeval study'.",
        {"Write report.html": f"report {_PAIRS} {_GOLD} {_RECORDS} --threshold 0.8"},
    ),
    "audit": Overview(
        "run single steps of a review, to choose and judge a threshold",
        "Choose a threshold and estimate its quality from a few hundred reviewed pairs. The pairs "
        "to review are written to a sheet, which is a web page or a workbook. Usually 'pdeval "
        "study' is the better choice, because it runs these steps for you and keeps track of the "
        "files. Use this command to run each step yourself, or to review whole records for recall.",
        {
            "Draw a sheet for review": f"audit {_PAIRS} {_RECORDS} -o review.html",
            "Draw the pairs that must be asked again": (
                f"audit {_PAIRS} {_RECORDS} --answers data/answers/review.json --recheck"
            ),
            "Print the figures": f"audit {_PAIRS} {_RECORDS} --answers data/answers",
        },
    ),
    "sample": Overview(
        "draw a sample from one finished clustering, for review",
        "Draw a random sample of a result's links or records, and write it as a sheet for people "
        "to review. Then pass the filled sheet to 'pdeval estimate'. Use this command if you have "
        "clusters but no scores. If you have a matcher's scored pairs, use 'pdeval study'.",
        {"Draw 200 links": f"sample {_PAIRS} {_RECORDS} --threshold 0.8 -o links.html"},
    ),
    "estimate": Overview(
        "estimate the scores from a filled sheet of 'pdeval sample'",
        "Estimate a result's scores, with confidence intervals. Use this command when reviewers "
        "have filled a sheet from 'pdeval sample', or if you have a random sample of whole true "
        "clusters. A sheet of pairs gives precision. Records and true clusters give recall too.",
        {
            "Estimate precision from a sheet of pairs": "estimate review.xlsx",
            "Estimate recall too, from a sheet of records": (
                f"estimate records.xlsx --result {_PAIRS} {_RECORDS} --threshold 0.8"
            ),
        },
    ),
}
