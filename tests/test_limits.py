"""Past a limit comes a clear refusal, not a dead process."""

import gzip
import subprocess
import sys
import zipfile

import pandas as pd
import pytest

import pdeval
from pdeval import TooLargeError, limits
from pdeval.io import memory

# This runs in a process of its own, with 3 GB of memory and two minutes of CPU time.
PROGRAM_UNDER_CAPS = """
import resource, sys
sys.path.insert(0, "tests")
import numpy as np, pandas as pd, pytest, pdeval
from examples import coin_flips, labels, runaway

resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (120, 120))
many, gold = coin_flips(150)
huge, alone = runaway(150_000, together=0.9), labels(np.arange(150_000))
world, record = np.indices((40, 30_000)).reshape(2, -1)
tangle = pd.DataFrame({"tuple_id": record, "world_id": world, "prob": 1 / 40})
tangle["cluster_id"] = np.random.default_rng(0).integers(0, 2, len(record))
chains = [(i, i + 1, 0.6) for i in range(24_000) if i % 10]

def link_chains():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pdeval.limits, "OUTPUT_ROWS", pdeval.limits.OUTPUT_ROWS // 10)
        pdeval.from_pairs(chains)

for call, message in [
    (many.dedup.worlds, r"10\\^45 worlds.*Pass k"),
    (lambda: many.dedup.world_scores(gold), r"10\\^45 worlds"),
    (lambda: many.dedup.worlds(10**6), "300,000,000 rows.*world_scores"),
    (lambda: many.dedup.world_scores(gold, k=10**9), "1,000,000,000 worlds"),
    (lambda: many.dedup.sample(10**9), "300,000,000,000 rows"),
    (huge.dedup.pairs, r"11,249,925,000 pairs.*clusters\\(\\)"),
    (huge.dedup.uncertain_pairs, "11,249,925,000 pairs"),
    (lambda: huge.dedup.certain_pairs(0.2), "11,249,925,000 pairs"),
    (lambda: huge.dedup.errors(alone), "wrong pairs.*cluster_errors"),
    (lambda: huge.dedup.review_sheet(9, strata="prob"), "11,249,925,000 pairs"),
    (lambda: tangle.dedup.evaluate(alone[:30_000], eps=0.1), "steps.*eps=0"),
    (link_chains, "rows.*band"),
    (lambda: pdeval.read_table(sys.argv[1]), "limit of 1,000,000,000 bytes"),
    (lambda: pdeval.alignments.read(sys.argv[1]), "limit of"),
]:
    pytest.raises(pdeval.TooLargeError, call).match(message)
assert tangle.dedup.evaluate(alone[:30_000]).loc["recall", "expected"] == 1
assert huge.dedup.evaluate(alone, eps=0.2).loc["precision", "certain"] == 0
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")
def test_refusals_fit_under_a_cap_on_memory_and_time(tmp_path):
    # Unpacked, this is 10 GB.
    (tmp_path / "big.csv.gz").write_bytes(gzip.compress(b"1,1\n" * 2_500_000) * 1000)
    run = subprocess.run(
        [sys.executable, "-c", PROGRAM_UNDER_CAPS, tmp_path / "big.csv.gz"],
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr


def test_each_reader_has_its_limit(tmp_path, paper, monkeypatch):
    paper[1].to_excel(tmp_path / "a.xlsx")
    paper[1].to_parquet(tmp_path / "a.parquet")
    with zipfile.ZipFile(tmp_path / "a.xlsx") as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
    for limit, value, call, message in [
        ("SHEET_CELLS", 10, lambda: pdeval.read_table(tmp_path / "a.xlsx"), "10 cells"),
        ("TEXT_BYTES", unpacked - 1, lambda: pdeval.read_table(tmp_path / "a.xlsx"), "unpacks to"),
        ("PARQUET_CELLS", 10, lambda: pdeval.read_parquet(tmp_path / "a.parquet"), "scan_parquet"),
        ("OUTPUT_ROWS", 10, lambda: pdeval.from_draws(pd.DataFrame(0, range(4), range(4))), "Thin"),
        ("OUTPUT_ROWS", 10, lambda: pdeval.from_pairs([(1, 2, 0.5), (2, 3, 0.5)]), "max_worlds"),
    ]:
        with monkeypatch.context() as patch, pytest.raises(TooLargeError, match=message):
            patch.setattr(limits, limit, value)
            call()


def test_the_memory_limit_of_a_nested_control_group_is_found(tmp_path, monkeypatch):
    job = tmp_path / "slurm" / "job_7"
    job.mkdir(parents=True)
    (job / "memory.max").write_text("5000\n")
    (tmp_path / "memory.max").write_text("max\n")
    (tmp_path / "own").write_text("0::/slurm/job_7/step_0\n")
    monkeypatch.setattr(memory, "_QUOTAS", [(tmp_path, "memory.max")])
    monkeypatch.setattr(memory, "_OWN_GROUPS", tmp_path / "own")
    assert memory.memory_bytes() == 5000
    monkeypatch.setattr(memory, "_OWN_GROUPS", tmp_path / "absent")
    assert memory.memory_bytes() > 10**8
