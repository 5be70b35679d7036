"""The column names that pdeval knows: its own, and those of Splink, dedupe, Zingg and others."""

import re

ID = ("tuple_id", "unique_id", "record_id", "rec_id", "id")
SOURCE = ("source_dataset", "source_file", "z_source", "z_zsource")
CLUSTER = ("cluster_id", "entity_id", "z_cluster", "cluster", "entity", "true_id")
TWO_TABLES = ("ltable_id", "rtable_id")
PAIRS = (
    ("tuple_a", "tuple_b"),
    ("unique_id_l", "unique_id_r"),
    ("record_id_l", "record_id_r"),
    ("id_l", "id_r"),
    ("id1", "id2"),
    ("rec_id_1", "rec_id_2"),
    ("left_id", "right_id"),
    TWO_TABLES,
)
LEFT, RIGHT = zip(*PAIRS, strict=True)
SOURCE_LEFT, SOURCE_RIGHT = "source_dataset_l", "source_dataset_r"
SIDED_SOURCES = (SOURCE_LEFT, SOURCE_RIGHT)
PROBABILITY = ("match_probability", "prob", "probability")
OF_SPLINK = ("match_probability", "match_weight")
VERDICT = ("clerical_match_score", "match", "is_match", "correct")
# Benchmarks call their answers "label", which elsewhere may mean anything.
ANSWER = (*VERDICT, "label")
# A classifier's 0 or 1, as recordlinkage names it. Unlike an answer, it may contradict others.
PREDICTED = "classification"
DRAW = ("draw", "iteration", "chain")
LINKAGE = "linkageStructure"
CORRESPONDENCE = ("entity1", "entity2", "relation")

IDENTIFIERS = (*ID, *LEFT, *RIGHT)
LABELS = (*CLUSTER, "factor_id", "world_id")
NUMBERS = (*PROBABILITY, "match_weight", "log_prob", "confidence")
# A review sheet ends with the columns that record its design, and then those for the answers.
SEAL = "pdeval_design"
DESIGN = ("stratum", "stratum_size", "population_size", SEAL)
ANSWERS = ("correct", "duplicates")
# What a written sheet may have beside them: who was to answer, that reviewer's remark, and the time
# at which a page saved the file.
REVIEWER, NOTE, SAVED = "reviewed_by", "review_note", "saved_at"
REMARKS = (REVIEWER, NOTE, SAVED)
_SHEET = (*DESIGN, *ANSWERS, *REMARKS, *CORRESPONDENCE)
_SSSOM = ("subject_id", "predicate_id", "object_id", "predicate_modifier")


def letters(name: object) -> str:
    """Reduce a name to what does not depend on case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", str(name)).casefold()


_USUAL = {
    letters(name): name
    for name in (
        *(*IDENTIFIERS, *LABELS, *NUMBERS, *SOURCE, *VERDICT, *DRAW, *_SHEET, *_SSSOM),
        *(SOURCE_LEFT, SOURCE_RIGHT, LINKAGE, PREDICTED, "sampled"),
    )
}


def usual(name: object) -> str | None:
    """Return the usual spelling of a known name, whatever its case, spaces and punctuation."""
    return _USUAL.get(letters(name))
