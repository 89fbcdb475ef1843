import re

import numpy as np
from qiskit_aer.noise import amplitude_damping_error

import qiskit_alphagamma as ag
from qiskit_alphagamma.auditing.findings import findings
from qiskit_alphagamma.auditing.measuring import DefenceResult

BUDGETS, LABELS = np.array([0, 0.1, 0.2]), np.arange(100) % 2
PLAIN = 90, 60, 40


def result(name, reference, counts, order=1):
    kept = (np.arange(100) < np.array(counts)[:, None])[:, ::order]
    survives = {"pgd": kept, "certified": kept}
    return DefenceResult(name, "", None, reference, kept[0], survives, None)


def verdict(counts, order=1):
    results = [result("plain", None, PLAIN), result("noisy", "plain", counts, order)]
    (sentence,) = findings(results, LABELS, BUDGETS, 0.95)
    return sentence


def moves(sentence):
    """Each pair of accuracies in `sentence`, with the interval of their difference."""
    found = re.findall(r"([\d.]+)% to ([\d.]+)% \((\S+) to (\S+) points", sentence)
    return {(float(a), float(b)): (float(low), float(high)) for a, b, low, high in found}


def test_curves_that_cross_are_reported_both_ways():
    sentence = verdict((90, 80, 10))
    assert 0 < moves(sentence)[60, 80][0] < 20 < moves(sentence)[60, 80][1]
    assert moves(sentence)[40, 10][0] < -30 < moves(sentence)[40, 10][1] < 0
    assert "inconclusive" not in sentence.lower()


def test_budgets_share_the_risk_of_a_false_alarm():
    # Six changes one way have p = 0.031: enough for one test, but not for two.
    assert "inconclusive" in verdict((90, 66, 40))
    assert "raises" in verdict((90, 67, 40))
    assert "inconclusive" not in verdict((96, 60, 40))


def test_a_gain_does_not_hide_an_inconclusive_loss():
    low, high = moves(verdict((90, 80, 36)))[40, 36]
    assert low < -4 < 0 < high


def test_equal_accuracies_on_other_samples_are_inconclusive():
    assert "inconclusive" in verdict(PLAIN, order=-1)
    assert "does not help" in verdict(PLAIN)


def test_any_loss_of_clean_accuracy_is_stated():
    slight, heavy = verdict((89, 60, 40)), verdict((70, 60, 40))
    assert moves(slight)[90, 89][1] > 0 > moves(heavy)[90, 70][1]
    assert "inconclusive" in slight
    assert "inconclusive" not in heavy


def test_a_gain_that_stays_below_a_guess_is_marked():
    assert "largest class" in verdict((90, 60, 50))
    assert "largest class" not in verdict((90, 60, 51))


def test_a_large_fall_on_few_samples_is_not_put_down_to_chance():
    X, X_test, y, y_test = ag.datasets.load_iris("amplitude")
    clf = ag.QuantumClassifier(ag.amplitude_encoding(3), ag.strongly_entangling_layers(2, 2))
    options = {"noise": amplitude_damping_error(0.1), "budgets": np.arange(11) / 50, "rows": []}
    report = ag.audit(ag.train(clf, X, y), X, y, held_out=(X_test, y_test), **options)
    (sentence,) = (each for each in report.findings if each.startswith("your noise"))
    assert "inconclusive" in sentence
    assert "chance" not in sentence
    row = report.to_frame().query("defence == 'your noise' and budget == 0.12").iloc[0]
    interval = 100 * np.array([row.change_low, row.change_high])
    np.testing.assert_allclose(moves(sentence)[91.7, 70], interval, atol=0.05)
    assert row.change_low < -0.35 < row.change < 0 < row.change_high < 0.1
