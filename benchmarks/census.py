"""A made-up job of national size, with text ids, in the files that Splink would leave.

    python benchmarks/census.py dedupe|link PAIRS FOLDER [--csv]

"dedupe" is one table with UUIDs, whose entities have from 1 to 200 records. "link" is a census and
a register, with ids such as A-000000123, where most people are in both. Blocking loses some true
pairs, about a fifth of the scored ones are false, and all rows are shuffled. Only numbers are held
in memory, and ids are spelled a batch at a time, so 100 million pairs take about 5 GB.
"""

import argparse
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, parquet

from pdeval.arrays import groups

BATCH = 1_000_000
LOWEST_WEIGHT = -6.6
HEX = np.array([list(f"{byte:02x}".encode()) for byte in range(256)], np.uint8).view(np.uint16)


class Census:
    """Records are numbered entity by entity. `a`, `b` and `weight` are the scored pairs."""

    def __init__(self, kind, pairs, seed=0):
        self.rng, self.is_link = np.random.default_rng(seed), kind == "link"
        blocks, self.entity, records, entities = [], [], 0, 0
        for part in np.diff(np.linspace(0, pairs, -(-pairs // (3 * BATCH)) + 1).astype(int)):
            entity, a, b, weight = self._block(part)
            blocks.append(((a + records).astype(np.int32), (b + records).astype(np.int32), weight))
            self.entity.append((entity + entities).astype(np.int32))
            records, entities = records + len(entity), entities + entity[-1] + 1
        self.entity = np.concatenate(self.entity)
        self.a, self.b, self.weight = map(np.concatenate, zip(*blocks, strict=True))
        self.serial = self.rng.permutation(records).astype(np.int32)

    def _block(self, pairs):
        rng = self.rng
        if self.is_link:
            size = 1 + rng.choice(4, pairs, p=[0.2, 0.76, 0.03, 0.01])
        else:
            sizes = np.arange(1, 201)
            size = rng.choice(sizes, pairs // 7, p=sizes**-2.5 / (sizes**-2.5).sum())
        # With an even number of records in each block, their parity can name their table.
        size[-1] += size.sum() % 2
        entity, (a, b) = groups.owners(size), groups.pairs_within(size)
        found = rng.random(len(a)) < 0.9 * (1 if self.is_link else size[entity[a]] ** -0.1)
        a, b = a[found], b[found]
        # Namesakes have numbers close together, and low numbers stand for common names.
        x = (len(entity) * rng.random(pairs // (2 if self.is_link else 4)) ** 2).astype(np.int64)
        y = (x + rng.geometric(0.15, len(x))).clip(max=len(entity) - 1)
        x, y, _ = groups.count_pairs(*(side[entity[x] != entity[y]] for side in (x, y)))
        weight = np.append(rng.normal(21, 11, len(a)), LOWEST_WEIGHT + rng.exponential(2.7, len(x)))
        a, b = np.append(a, x), np.append(b, y)
        kept = (weight >= LOWEST_WEIGHT) & ((a % 2 != b % 2) | (not self.is_link))
        return entity, a[kept], b[kept], weight[kept].astype(np.float32)

    def keys(self, record, end=""):
        if not self.is_link:
            halves = np.column_stack([groups.scramble(record.astype(np.int64), k) for k in (1, 2)])
            digits = HEX[halves.view(np.uint8), 0].view(np.uint8)
            text = np.ascontiguousarray(np.insert(digits, [8, 12, 16, 20], ord("-"), axis=1))
            return {f"unique_id{end}": pa.array(text.view("S36").ravel()).cast(pa.string())}
        table = self._table(record)
        return {
            f"source_dataset{end}": pa.array(["census", "register"]).take(table),
            f"unique_id{end}": _coded(pa.array(["A-", "B-"]).take(table), self.serial[record], 9),
        }

    def pairs(self):
        for rows in self._shuffled(len(self.a)):
            a, b, weight = self.a[rows], self.b[rows], self.weight[rows].astype(float).round(4)
            swap = self._table(a) == 1 if self.is_link else self.serial[a] > self.serial[b]
            scores = {"match_weight": weight, "match_probability": 1 / (1 + np.exp2(-weight))}
            sides = self.keys(np.where(swap, b, a), "_l") | self.keys(np.where(swap, a, b), "_r")
            yield pa.table(scores | sides | {"match_key": _coded("", rows % 4, 1)})

    def records(self):
        for record in self._shuffled(len(self.entity)):
            entity = self.entity[record].astype(np.int64)
            place = groups.scramble(entity).view(np.int64)
            fields = {"name": _coded("name", entity // 5, 7), "born": 1930 + place % 89}
            areas = {"region": _coded("R", place % 12, 2), "district": _coded("D", place % 331, 3)}
            yield pa.table(self.keys(record) | fields | areas)

    def gold(self):
        for record in self._shuffled(len(self.entity)):
            label = _coded("E", self.serial[self.entity[record]], 9)
            yield pa.table(self.keys(record) | {"entity_id": label})

    def _table(self, record):
        return record % 2

    def _shuffled(self, count):
        order = self.rng.permutation(np.arange(count, dtype=np.int32))
        return (order[start : start + BATCH] for start in range(0, count, BATCH))


def _coded(prefix, numbers, width):
    return pc.binary_join_element_wise(
        prefix, pc.utf8_lpad(pa.array(numbers).cast(pa.string()), width, "0"), ""
    )


def write(kind, pairs, folder, as_csv=False):
    """Write pairs, records and gold as Parquet, and perhaps as CSV too."""
    job = Census(kind, pairs)
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name in ("pairs", "records", "gold"):
        with ExitStack() as files:
            writers, path = [], Path(folder, name)
            for batch in getattr(job, name)():
                if not writers:
                    writers = [parquet.ParquetWriter(f"{path}.parquet", batch.schema)]
                    plain = csv.WriteOptions(quoting_style="none")
                    if as_csv:
                        writers.append(
                            csv.CSVWriter(f"{path}.csv", batch.schema, write_options=plain)
                        )
                    writers = [files.enter_context(one) for one in writers]
                for writer in writers:
                    writer.write_table(batch)
    return len(job.a), len(job.entity)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["dedupe", "link"])
    parser.add_argument("pairs", type=lambda text: int(float(text)))
    parser.add_argument("folder")
    parser.add_argument("--csv", action="store_true")
    given = parser.parse_args()
    print(
        "{:,} pairs of {:,} records".format(
            *write(given.kind, given.pairs, given.folder, given.csv)
        )
    )
