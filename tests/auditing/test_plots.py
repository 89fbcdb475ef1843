from dataclasses import replace

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.figure import Figure

import qiskit_alphagamma as ag
from tests.auditing import cases


@pytest.fixture
def ax():
    return Figure().subplots()


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_accuracy_is_a_line_over_its_certified_band(ax):
    report = cases.default_report()
    assert ag.plot_accuracy(report, defences=["margin channel"], ax=ax) is ax
    rows = report.to_frame().query("defence == 'margin channel'")
    np.testing.assert_array_equal(ax.lines[0].get_xydata(), rows[["budget", "pgd"]])
    outline = set(map(tuple, ax.collections[0].get_paths()[0].vertices))
    assert outline >= {(b, a) for m in ("pgd", "certified") for b, a in rows[["budget", m]].values}


def test_equal_curves_share_a_line_and_others_differ_without_colour(ax):
    names = ["unchanged", "depolarizing", "paper channel", "logistic regression"]
    ag.plot_accuracy(cases.default_report(), defences=names, ax=ax)
    assert legend_of(ax)[0] == "unchanged = depolarizing"
    attacked, certified = ax.lines[::2], ax.lines[1::2]
    assert len({line.get_marker() for line in attacked}) == len(attacked) == 3
    assert len({line.get_linestyle() for line in certified}) == 3


def test_without_attacks_the_line_is_the_certificate(ax):
    report = ag.audit(cases.amplitude(), *cases.clusters(4), metric="trace")
    ag.plot_accuracy(report, defences=["unchanged"], ax=ax)
    certified = report.defences["unchanged"].survives["certified"].mean(axis=1)
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), certified)
    assert (ax.get_title(), ax.get_xlabel()) == ("Certified", "budget (trace distance)")


def test_radii_by_class_keep_names_as_text_and_count_infinite_ones(ax):
    report = cases.default_report()
    is_first, result = report.labels == "no", report.defences["unchanged"]
    result = replace(result, radius=np.where(is_first, np.inf, result.radius))
    labels = np.where(is_first, r"$\broken{$", "$5 to $9")
    report = replace(report, labels=labels, defences={"$^$": result})
    ag.plot_radii(report, defence="$^$", ax=ax).figure.draw_without_rendering()
    names = [text.get_text() for text in ax.get_yticklabels()]
    assert names == ["$5 to $9", "$\\broken{$\n(18 infinite)"]
    drawn = ax.collections[0].get_offsets()[:, 0]
    np.testing.assert_array_equal(np.sort(drawn), np.sort(result.radius[~is_first]))


def test_a_new_figure_is_made_when_no_axes_are_given():
    mpl.use("agg")
    import matplotlib.pyplot as plt

    ax = ag.plot_radii(cases.default_report())
    assert ax is plt.gca()
    assert ax.get_yticklabels()[0].get_text() == "unchanged"
    plt.close(ax.figure)


def test_a_heat_map_has_alpha_across_and_marks_what_is_not_a_number(ax):
    table = ag.sweep(*cases.three_classes(), alphas=[0, 0.5, 1], gammas=[0, 0.1])
    shown = ag.plot_sweep(table, "epsilon", ax=ax).collections[0].get_array()
    assert shown.mask.tolist() == [[True, False, True], [True, False, False]]
    assert shown[1, 2] == pytest.approx(table.epsilon[5])
    assert legend_of(ax) == ["infinite", "infeasible"]


@pytest.mark.parametrize("quantity", ["radius", "shots"])
def test_one_row_or_a_flat_column_is_not_stretched(quantity, ax):
    table = ag.sweep(cases.amplitude(), *cases.clusters(4), alphas=[0.3, 0.9], gammas=0.1)
    ag.plot_sweep(table, quantity, ax=ax).figure.draw_without_rendering()
    assert ax.collections[0].get_clim() == pytest.approx(
        (int(quantity == "shots"), table[quantity].max())
    )


def test_bad_arguments_are_named(ax):
    report, table = cases.default_report(), ag.sweep(*cases.reuploading(), alphas=1, gammas=0)
    with pytest.raises(ValueError, match=r"has no values\. Re-uploading"):
        ag.plot_sweep(table, ax=ax)
    with pytest.raises(ValueError, match="quantity='margin'"):
        ag.plot_sweep(table, "margin", ax=ax)
    with pytest.raises(TypeError, match="DataFrame from sweep"):
        ag.plot_sweep(report, ax=ax)
    with pytest.raises(TypeError, match="result of audit"):
        ag.plot_radii(table, ax=ax)
    with pytest.raises(ValueError, match="defence='other'"):
        ag.plot_accuracy(report, defences=["other"], ax=ax)
    with pytest.raises(ValueError, match="must be a list"):
        ag.plot_accuracy(report, defences="unchanged", ax=ax)
