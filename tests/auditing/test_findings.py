import numpy as np

from qiskit_alphagamma.auditing.findings import findings
from qiskit_alphagamma.auditing.measuring import DefenceResult

BUDGETS, LABELS = np.array([0, 0.1, 0.2]), np.arange(100) % 2


def result(name, reference, counts):
    kept = np.arange(100) < np.array(counts)[:, None]
    survives = {"pgd": kept, "certified": kept}
    return DefenceResult(name, None, reference, False, kept[0], survives, None, 1, 0, np.inf, 9)


def verdict(counts):
    results = [result("plain", None, (90, 60, 40)), result("noisy", "plain", counts)]
    (sentence,) = findings(results, LABELS, BUDGETS, 0.95)
    return sentence


def test_curves_that_cross_are_reported_both_ways():
    assert verdict((90, 80, 10)).endswith(
        "the noise raises accuracy under PGD by up to 20.0 points (at 0.1), but lowers accuracy "
        "under PGD by up to 30.0 points (at 0.2)."
    )


def test_budgets_share_the_risk_of_a_false_alarm():
    # Six gains and no loss have p = 0.031: enough for one test, but not for two.
    assert "does not measurably help" in verdict((90, 66, 40))
    assert "raises" in verdict((90, 67, 40))


def test_any_loss_of_clean_accuracy_is_stated():
    assert "lowers clean accuracy from 90.0% to 89.0%, which is within chance" in verdict(
        (89, 60, 40)
    )
    assert verdict((70, 60, 40)).endswith("lowers clean accuracy from 90.0% to 70.0%.")


def test_a_gain_that_stays_below_a_guess_is_marked():
    assert verdict((90, 60, 50)).endswith("always naming the largest class does as well.")
    assert verdict((90, 60, 51)).endswith("(at 0.2).")
