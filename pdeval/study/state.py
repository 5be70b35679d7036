"""What a study remembers. These classes are the format of study.json, field for field.

A stored study must open in every later release. So a field may be added with a default, but none
may be renamed or change its meaning without a new FORMAT_VERSION and a migration in `from_json`.
"""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

from pdeval.errors import DataError
from pdeval.study.options import StudyOptions

FORMAT_VERSION = 1
PAIRS, ENTITIES, WORKLIST, RECHECK = "pairs", "entities", "worklist", "recheck"


@dataclass
class DrawnSheet:
    """One sheet of a run. `size` and `by` are what was asked for, and it may have fewer rows.

    A sheet `is_withdrawn` if another took its place before it was needed. Nobody owes its rows any
    more, but its answers still count as votes.
    """

    number: int
    kind: str
    round: int
    size: int = 0
    by: str | None = None
    is_withdrawn: bool = False


@dataclass
class Baseline:
    """The earlier run with which a run is compared, and its threshold and `rule` for choosing that.

    `n_gone` counts its records that the later run lacks, and `n_replaced` those whose id has gone
    to another record. On all other records, the two runs may have the very same scores, and they
    `are_alike` if they accept nearly the same pairs at the earlier run's threshold.
    """

    run: int
    threshold: float
    rule: list[float | None]
    was_reviewed: bool
    has_same_scores: bool
    are_alike: bool
    n_gone: int
    n_replaced: int


@dataclass
class Run:
    """One output of the matcher, and its review.

    Attributes
    ----------
    token
        A random name, which tells the run from any other that had its number.
    pairs_file, record_files
        The names of the copies. Several tables of records are a list, or a dict by their source.
    inputs
        The names and checksums of the files that were copied, for the report.
    reading
        The arguments with which `Audit` reads the copies. Its `threshold` is the lowest one.
    rule
        The options `threshold`, `min_precision` and `n` that were last in force for the run.
    threshold, figures
        The chosen threshold, and each measure's value and limits there, once there are any.
    figures_key
        A fingerprint of all that the figures and the report were made from.
    """

    number: int
    token: str
    date: str
    pairs_file: str
    record_files: str | list[str] | dict[str, str]
    inputs: dict[str, str]
    reading: dict[str, Any]
    n_records: int = 0
    baseline: Baseline | None = None
    sheets: list[DrawnSheet] = field(default_factory=list)
    rule: list[float | None] = field(default_factory=list)
    threshold: float | None = None
    figures: dict[str, list[float | None]] = field(default_factory=dict)
    figures_key: str = ""
    is_done: bool = False

    @property
    def round(self) -> int:
        """The latest round, or 0 before the first."""
        return max((sheet.round for sheet in self.sheets), default=0)

    @property
    def active_sheets(self) -> list[DrawnSheet]:
        """The sheets that are not withdrawn."""
        return [sheet for sheet in self.sheets if not sheet.is_withdrawn]


@dataclass
class StudyState:
    """A whole study.

    Attributes
    ----------
    deliveries
        For each time that clusters were delivered, the number of their run.
    next_cluster_id
        The lowest id that no cluster has ever had.
    arrivals
        The checksums of the files of answers, in groups by the update that first saw them.
    last_update
        What the last update found, so that the next is quick if nothing is new. Only the release
        that wrote it reads it, so it is no part of the format.
    """

    options: StudyOptions = field(default_factory=StudyOptions)
    runs: list[Run] = field(default_factory=list)
    deliveries: list[int] = field(default_factory=list)
    next_cluster_id: int = 1
    arrivals: list[list[str]] = field(default_factory=list)
    last_update: dict[str, Any] = field(default_factory=dict)

    @property
    def run(self) -> Run:
        """The latest run."""
        return self.runs[-1]

    def to_json(self) -> str:
        """Write the text of study.json."""
        return json.dumps({"format_version": FORMAT_VERSION, **asdict(self)}, indent=1) + "\n"

    @classmethod
    def from_json(cls, content: bytes) -> "StudyState":
        """Read the content of study.json."""
        try:
            fields = json.loads(content)
            _refuse_newer_format(fields.pop("format_version"))
            options = StudyOptions(**fields.pop("options"))
            runs = [_run_of(run_fields) for run_fields in fields.pop("runs")]
            return cls(options, runs, **fields)
        except DataError:
            raise
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            rule = f"It is damaged, or is not a study's file ({error})"
            raise DataError(rule, "Restore it from a copy.") from None


def _run_of(fields: dict[str, Any]) -> Run:
    baseline = fields.pop("baseline")
    sheets = [DrawnSheet(**sheet) for sheet in fields.pop("sheets")]
    return Run(**fields, baseline=baseline and Baseline(**baseline), sheets=sheets)


def _refuse_newer_format(version: int) -> None:
    if version > FORMAT_VERSION:
        rule = f"The study has format {version}, and this pdeval reads up to {FORMAT_VERSION}"
        raise DataError(rule, "Upgrade pdeval.")
