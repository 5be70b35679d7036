"""Reading and scoring ontology alignments."""

import gzip

import pandas as pd
import pytest
from examples import assert_close

from pdeval import DataError, alignments, sampling

KEY = ["entity1", "entity2", "relation"]


def rdf(cell, doctype=""):
    """Return a file in the Alignment format with one Cell."""
    return f"""<?xml version="1.0"?>{doctype}
<rdf:RDF xmlns="http://knowledgeweb.semanticweb.org/heterogeneity/alignment#"
  xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:e="http://ns.inria.org/edoal/1.0/">
<Alignment><map><Cell>{cell}</Cell></map></Alignment></rdf:RDF>"""


def read(tmp_path, name, content, **options):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return alignments.read(tmp_path / name, **options)


def table(*rows):
    """Return an alignment, from rows such as "a x ="."""
    return pd.DataFrame([row.split() for row in rows], columns=KEY)


def test_rdf_with_its_own_entities_and_named_edoal_classes(tmp_path):
    cell = """<entity1 rdf:resource="&a;Book"/><entity2><e:Class rdf:about="b#Text"/></entity2>
    <relation> &lt; </relation><measure>0.5</measure>"""
    content = rdf(cell, '<!DOCTYPE rdf:RDF [<!ENTITY a "a#">]>')
    for found in (
        read(tmp_path, "a.rdf", content),
        read(tmp_path, "a.xml.gz", gzip.compress(content.encode())),
    ):
        assert found.values.tolist() == [["a#Book", "b#Text", "<", 0.5]]


def test_entity_expansion_is_refused(tmp_path):
    steps = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
    doctype = f'<!DOCTYPE rdf:RDF [<!ENTITY e0 "word">{steps}]>'
    for cell in ("<relation>&e10;</relation>", '<entity1 rdf:resource="&e10;"/>'):
        with pytest.raises(DataError, match=r"a\.rdf.*how far entities may expand"):
            read(tmp_path, "a.rdf", rdf(cell, doctype))


def test_external_entities_are_not_fetched(tmp_path):
    (tmp_path / "other.txt").write_text("private")
    doctype = f'<!DOCTYPE rdf:RDF [<!ENTITY x SYSTEM "{(tmp_path / "other.txt").as_uri()}">]>'
    with pytest.raises(DataError, match="never fetches external entities") as caught:
        read(tmp_path, "a.rdf", rdf("<relation>&x;</relation>", doctype))
    assert "private" not in str(caught.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("<html/>", "no Alignment"),
        ("a\tb", "as XML"),
        (rdf('<entity1 rdf:resource="a"/>'), "two entities"),
    ],
)
def test_bad_rdf(tmp_path, content, message):
    with pytest.raises(DataError, match=message):
        read(tmp_path, "a.rdf", content)


def test_sssom_negations_repeats_and_hashes(tmp_path):
    lines = [
        '#title: "an unclosed, quote',
        "subject_id\tpredicate_id\tobject_id\tpredicate_modifier\tconfidence\tcomment",
        "a:1\tis\tb:1\t\t0.5\tsee #12",
        "a:1\tis\tb:1\t\t0.9",
        "a:2\tis\tb:2\tNot\t1",
        "a:3\tis\tsssom:NoTermFound",
        "#4\tis\tb#4",
    ]
    found = read(tmp_path, "a.sssom.tsv", "\r\n".join(lines))
    assert found.fillna(-1).values.tolist() == [["a:1", "b:1", "is", 0.9], ["#4", "b#4", "is", -1]]


FOUND = table("a x =", "a x =", "b y <", "c z =", "x a =")
REFERENCE = table("a x =", "b y =", "c z =", "d w <")


def test_scores_overall_by_group_and_weighted():
    assert_close(alignments.score(FOUND, REFERENCE), [[2, 2, 2, 0.5, 0.5, 0.5]])
    by_relation = alignments.score(FOUND, REFERENCE, by="relation")
    assert by_relation[["tp", "fp", "fn"]].to_dict("split")["data"] == [[0, 1, 1], [2, 1, 1]]
    topics = dict(zip("abcdx", ["art", "art", "law", "law", "law"], strict=True))
    assert alignments.score(FOUND, REFERENCE, by=topics)["fn"].to_dict() == {"art": 1, "law": 1}
    relevance = pd.Series({"a": 3, "b": 0, "c": 1, "d": 4, "x": 0.5})
    for found, reference, weights in [
        (FOUND, REFERENCE, relevance),
        (FOUND, REFERENCE, lambda rows: rows["entity1"].map(relevance)),
        (*(side.assign(w=side["entity1"].map(relevance)) for side in (FOUND, REFERENCE)), "w"),
    ]:
        assert_close(alignments.score(found, reference, weights=weights).iloc[0, :3], [4, 0.5, 4])
    with pytest.raises(DataError, match=r"weights needs a value.*\('x', 'a', '='\)"):
        alignments.score(FOUND, REFERENCE, weights=relevance.drop("x"))
    assert_close(alignments.score(FOUND.iloc[:0], REFERENCE), [[0, 0, 4, 1, 0, 0]])


def test_different_spelling_warns():
    with pytest.warns(UserWarning, match="'http://onto#X'.*'http://Onto#X'"):
        alignments.score(table("a http://onto#X =", "b y ="), table("a http://Onto#X =", "b y ="))


def test_alignments_feed_sampling():
    assert set(sampling.draw(REFERENCE, 3, strata="relation")["stratum"]) == {"<", "="}
    sheet = sampling.draw_difference(FOUND.assign(confidence=0.5), REFERENCE, 9)
    assert sheet.groupby("stratum").size().tolist() == [2, 2, 2]


def sssom(prefixes, *rows, header="subject_id\tpredicate_id\tobject_id"):
    """Return an SSSOM file with these prefixes and rows."""
    block = "".join(f'#  {name}: "{iri}"\n' for name, iri in prefixes.items())
    return f"#curie_map:\n{block}#license: x\n{header}\n" + "\n".join(rows)


def test_what_the_reference_does_not_know_counts_on_neither_side():
    found, reference = table("a x =", "b y ="), table("a x =", "b y ?", "c z ?")
    assert_close(alignments.score(found, reference), [[1, 0, 0, 1, 1, 1]])
    assert_close(alignments.score(table("a x ?"), table("a x =", "b y ?")).iloc[0, :3], [0, 1, 1])


def test_two_prefixes_for_one_iri_match_and_so_does_rdf(tmp_path):
    orphanet, no = "http://orpha.net/Orphanet_", "http://example.org/no#"
    found, reference = (
        read(tmp_path, "a.tsv", sssom({name: orphanet, "NO": no}, f"{name}:2\t{relation}\tNO:1"))
        for name, relation in (("ORDO", "skos:exactMatch"), ("Orphanet", "skos:exactMatch"))
    )
    cell = f'<entity1 rdf:resource="{orphanet}2"/><entity2 rdf:resource="{no}1"/>'
    for other in (found[:1], read(tmp_path, "a.rdf", rdf(cell))):
        assert alignments.score(other, reference, weights={"Orphanet:2": 3})["tp"].item() == 3
    assert found["entity1"].item() == "ORDO:2"
    narrower = read(tmp_path, "a.rdf", rdf(cell + "<relation>&lt;</relation>"))
    assert alignments.score(found.assign(relation="skos:broadMatch"), narrower)["tp"].item() == 1


def test_prefixes_survive_a_spreadsheet(tmp_path):
    lines = ["#curie_map:\t\t", '"#  a: ""http://a/"""\t\t', "subject_id\tpredicate_id\tobject_id"]
    found = read(tmp_path, "a.tsv", "\r\n".join([*lines, "a:1\tis\ta:2"]))
    assert found.attrs["curie_map"] == {"a": "http://a/"}


def test_literal_mappings(tmp_path):
    header = "subject_label\tpredicate_id\tobject_id"
    by_row = sssom({}, "eye\tis\tb:1\trdfs literal", header=header + "\tsubject_type")
    by_file = "#subject_type: rdfs literal\n" + sssom({}, "eye\tis\tb:1", header=header)
    for content in (by_row, by_file):
        assert read(tmp_path, "a.tsv", content)[KEY].values.tolist() == [['"eye"', "b:1", "is"]]


@pytest.mark.parametrize(
    ("written", "symbol"),
    [
        ("fr.inrialpes.exmo.align.impl.rel.EquivRelation", "="),
        ("fr.inrialpes.exmo.align.impl.rel.SubsumedRelation", "<"),
        ("fr.inrialpes.exmo.align.impl.rel.subsumerelation", ">"),
        ("fr.inrialpes.exmo.align.impl.rel.IncompatRelation", "%"),
        ("instanceof", "InstanceOf"),
        ("skos:closeMatch", "Close"),
    ],
)
def test_relations_in_the_spellings_that_melt_reads(written, symbol):
    found, reference = table(f"a x {written}", "b y ="), table(f"a x {symbol}", "b y =")
    assert alignments.score(found, reference)["f1"].item() == 1
    assert alignments.score(found, table("a x HasA", "b y ="))["f1"].item() == 0.5


@pytest.mark.parametrize(
    ("base", "written", "iri"),
    [
        ("http://a/onto", "#Book", "http://a/onto#Book"),
        ("http://a/onto#", "#Book", "http://a/onto#Book"),
        ("http://a/b/onto", "../c#Book", "http://a/c#Book"),
        ("urn:a:onto", "#Book", "urn:a:onto#Book"),
        ("http://a/onto", "http://B/./c#", "http://B/./c#"),
    ],
)
def test_xml_base(tmp_path, base, written, iri):
    cell = f'<entity1 rdf:resource="{written}"/><entity2 xml:base="http://z/" rdf:resource="T"/>'
    content = rdf(cell).replace("<Alignment>", f'<Alignment xml:base="{base}">')
    assert read(tmp_path, "a.rdf", content)[KEY].values.tolist() == [[iri, "http://z/T", "="]]


@pytest.mark.parametrize(
    "lines",
    [
        "#curie_map:|#  a: http://a/|## see: b|#  b: http://b/|#license: x",
        "# curie_map:|#   a: http://a/|# # note|#|#   b: http://b/ # too|#prose below",
        "#curie_map: {|#  a: 'http://a/',|#  b: 'http://b/'|#}",
    ],
)
def test_prefixes_are_read_as_yaml_reads_them(tmp_path, lines):
    content = lines.replace("|", "\n") + "\nsubject_id\tpredicate_id\tobject_id\na:1\tis\tb:1"
    prefixes = read(tmp_path, "a.tsv", content).attrs["curie_map"]
    assert prefixes == {"a": "http://a/", "b": "http://b/"}


def test_prose_among_the_prefixes_is_refused_until_it_is_a_comment(tmp_path):
    content = sssom({"a": "http://a/", "b": "http://b/"}, "a:1\tis\tb:1")
    with pytest.raises(DataError, match="second #"):
        read(tmp_path, "a.tsv", content.replace("#  b", "#note\n#  b"))
    corrected = read(tmp_path, "a.tsv", content.replace("#  b", "##note\n#  b"))
    assert list(corrected.attrs["curie_map"]) == ["a", "b"]
