"""Each plot draws the figures that it names, on the axes that it names."""

import numpy as np
import oracle
import pandas as pd
import pytest
from examples import assert_close, coin_flips, labels
from matplotlib.figure import Figure
from scipy import stats

import pdeval
from pdeval import sampling


def lines(ax):
    """Map each line's label to its points."""
    return {line.get_label(): line.get_xydata() for line in ax.get_lines()}


def bars(ax):
    """Each segment as x0, y0, x1, y1."""
    return np.reshape(ax.collections[0].get_segments(), (-1, 4))


def ticks(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


@pytest.mark.parametrize("deterministic", [False, True])
@pytest.mark.parametrize(
    "name", ["semantics", "distribution", "certain", "calibration", "cluster_sizes", "factor"]
)
def test_plots_draw_labelled_data_on_the_given_axes(paper, name, deterministic):
    result, gold = (
        side.assign(tuple_id="$\\" + side["tuple_id"].astype(str) + "$") for side in paper
    )
    ax = Figure().subplots()
    arguments = [] if name == "factor" else [gold]
    plot = getattr((gold if deterministic else result).dedup.plot, name)
    assert plot(*arguments, ax=ax) is ax
    assert ax.has_data() and ax.get_xlabel() and ax.get_ylabel()
    ax.figure.draw_without_rendering()


def test_sweep_plot_names_a_threshold_that_is_safe_to_copy():
    pairs = [(1, 2, 0.8032737), (2, 3, 0.8031)]
    ax = pdeval.plot.sweep(pdeval.threshold_sweep(pairs, labels([0, 0, 1], [1, 2, 3])))
    assert ax.get_lines()[-1].get_label() == "best, at 0.8032"


def test_semantics_plot_shows_the_table(paper):
    lines = paper[0].dedup.plot.semantics(paper[1], measures=["f1"], eps=0.2).get_lines()
    drawn = {line.get_label(): line.get_xdata()[0] for line in lines}
    assert drawn == pytest.approx(
        {"expected": 0.591898, "most probable": 0.733333, "certain": 0.8}, abs=1e-6
    )


def test_semantics_plot_has_each_range_in_its_row(paper):
    ax = paper[0].dedup.plot.semantics(paper[1], measures=["twi", "f1"])
    table = oracle.evaluate(*paper).loc[ticks(ax.yaxis)]
    assert table.index.tolist() == ["twi", "f1"]
    assert_close(bars(ax), np.column_stack([table["min"], [0, 1], table["max"], [0, 1]]))


def test_calibration_plot_has_stated_across_and_observed_up(paper):
    table = paper[0].dedup.calibration(paper[1], bins=2)
    ax = paper[0].dedup.plot.calibration(paper[1], bins=2)
    assert "stated" in ax.get_xlabel() and "true" in ax.get_ylabel()
    assert_close(lines(ax)["observed, with interval (Brier score 0.093)"], [[0.35, 0], [0.9, 1]])
    assert_close(bars(ax), table[["stated", "low", "stated", "high"]])


def test_few_scores_are_stems(paper):
    ax = paper[0].dedup.plot.distribution(paper[1], "recall")
    assert ax.get_xlabel() == "recall"
    assert_close(lines(ax)["exact"], [[1 / 3, 0.2], [2 / 3, 0.8]])
    assert_close(bars(ax), [[1 / 3, 0, 1 / 3, 0.2], [2 / 3, 0, 2 / 3, 0.8]])
    assert_close(lines(ax)["mean 0.6"][:, 0], 0.6)


def test_many_scores_are_a_histogram():
    result, gold = coin_flips(200, true_share=1)
    ax = result.dedup.score_distribution(gold, "false_decisions").plot()
    mass, edges, _ = ax.patches[0].get_data()
    assert_close(mass, np.diff(stats.binom.cdf(edges, 200, 0.3)))
    assert mass.sum() > 0.9999 and 20 < len(mass) <= 30
    # Every bin holds equally many whole numbers.
    assert set(edges % 1) == {0.5} and len(set(np.diff(edges))) == 1


def test_certain_plot(paper):
    eps = [0, 0.2, 0.4]
    truth = oracle.partition_of(paper[1])
    drawn = lines(paper[0].dedup.plot.certain(paper[1], "twi", eps=eps[::-1]))
    assert list(drawn) == ["twi", "pair_coverage", "tuple_coverage"]
    for name, points in drawn.items():
        expected = [
            oracle.certain(oracle.all_worlds(paper[0]), truth, tolerance)[name] for tolerance in eps
        ]
        assert_close(points, np.column_stack([eps, expected]))


def test_cluster_sizes_plot():
    result, gold = labels([0, 0, 0, 1, 2, 3, 4]), labels([0, 0, 1, 1, 2, 2, 3])
    ax = result.dedup.plot.cluster_sizes(gold)
    drawn = lines(ax)
    assert [ax.xaxis.get_major_formatter()(value) for value in (0.5, 2000)] == ["", "2,000"]
    assert drawn["most probable world"].tolist() == [[1, 4], [3, 1]]
    assert drawn["gold standard"].tolist() == [[1, 1], [2, 3]]
    assert list(lines(result.dedup.plot.cluster_sizes())) == ["most probable world"]


def test_factor_plot_shows_the_most_uncertain_factor_by_falling_probability(paper):
    ax = paper[0].dedup.plot.factor()
    names = ticks(ax.xaxis)
    rows = [set(), set(), set()]
    for line in ax.get_lines():
        if line.get_marker() == "o":
            rows[int(line.get_ydata()[0])].add("".join(names[x] for x in line.get_xdata()))
    assert ticks(ax.yaxis) == ["0.4", "0.4", "0.2"]
    assert rows == [{"5", "6", "78"}, {"56", "78"}, {"5", "6", "7", "8"}]


def test_factor_plot_joins_cluster_mates_and_nothing_between_them():
    worlds = [labels([0, 0, 1]).assign(prob=0.7), labels([0, 1, 0]).assign(prob=0.3)]
    ax = pd.concat(worlds, keys=[0, 1], names=["world_id"]).reset_index(0).dedup.plot.factor()
    solid = [line.get_xydata().tolist() for line in ax.get_lines() if line.get_ls() == "-"]
    joins = {
        (a[0], b[0], a[1]) for a, b in (points for points in solid if len(points) == 2) if a != b
    }
    assert joins == {(0, 1, 0)}
    [arc] = ax.patches
    assert_close(arc.get_path().vertices, [[0, 1], [1, 0.05], [2, 1]])


def test_factor_plot_of_many_records_keeps_those_that_move():
    ids = [f"{'x' * 30}{i:02}" for i in range(60)]
    worlds = [labels([*range(59), last], ids).assign(prob=0.5) for last in (58, 59)]
    ax = pd.concat(worlds, keys=[0, 1], names=["world_id"]).reset_index(0).dedup.plot.factor()
    assert "24 of 60 shown" in ax.get_xlabel()
    assert ticks(ax.xaxis)[-2:] == [f"...{'x' * 17}58", f"...{'x' * 17}59"]


def test_sweep_plot_draws_each_column_under_its_name():
    pairs = [(1, 2, 0.9), (2, 3, 0.6), (3, 4, 0.3)]
    table = pdeval.threshold_sweep(pairs, labels([0, 0, 0, 1], [1, 2, 3, 4]))
    ax = pdeval.plot.sweep(table[::-1])
    drawn = lines(ax)
    assert drawn.pop("best, at 0.6").tolist() == [[0.6, 1]]
    for name, points in drawn.items():
        assert_close(points, table[name.replace("f1 of links alone", "link_f1")].reset_index())
    # A score holds from its threshold down to the next lower one.
    assert len(drawn) == 4 and ax.get_lines()[0].get_drawstyle() == "steps-pre"


@pytest.mark.parametrize("scale", ["linear", "function"])
def test_an_audits_sweep_has_bands(scale):
    prob = np.linspace(0.3, 0.9, 200) if scale == "linear" else 1 - np.logspace(-17, -0.2, 200)
    audit = pdeval.Audit([(2 * i, 2 * i + 1, p) for i, p in enumerate(prob)])
    sheet = audit.sheet(40).assign(correct=[1, 1, 1, 0] * 10)
    table = audit.sweep(sheet)
    ax = pdeval.plot.sweep(table)
    ax.figure.draw_without_rendering()
    assert ax.get_xscale() == scale and f"best, at {table['candidate_f1'].idxmax()}" in lines(ax)
    for name, band in zip(lines(ax), ax.collections, strict=False):
        assert_close(lines(ax)[name], table[name].reset_index())
        heights = set(band.get_paths()[0].vertices[:, 1])
        assert heights == {*table[f"{name}_low"].dropna(), *table[f"{name}_high"].dropna()}
    shown = ticks(pdeval.plot.strata(audit.estimate(sheet, 0.5)).yaxis)
    assert shown == ["precision", "candidate_recall", "candidate_f1"]


def test_strata_plot():
    sheet = sampling.draw(range(100), 20, strata=["a"] * 70 + ["b"] * 30, rng=0)
    table = sampling.estimate_by_stratum(sheet.assign(correct=sheet["stratum"] == "a"))
    ax = pdeval.plot.strata(table)
    assert ticks(ax.yaxis) == ["a\n14 of 70 labelled", "b\n6 of 30 labelled"]
    assert lines(ax)["estimate"].tolist() == [[1, 0], [0, 1]]
    assert_close(bars(ax), np.column_stack([table["low"], [0, 1], table["high"], [0, 1]]))
    with pytest.raises(pdeval.DataError, match="at least one row and the columns"):
        pdeval.plot.strata(pd.DataFrame({"value": [1]}))
