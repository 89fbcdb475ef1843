"""A pipeline that ends in the estimator, in every function that takes a classifier."""

import numpy as np
import pandas as pd
import pytest
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit_aer.primitives import SamplerV2
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import qiskit_alphagamma as ag

FRAME, Y = (part[:130:6] for part in load_wine(return_X_y=True, as_frame=True))
FRAME, Y = FRAME.iloc[:, :4], np.array(["b", "a"])[Y]
X = FRAME.to_numpy()
BOUNDS, SCALE = (FRAME.min()[::-1], FRAME.max()), FRAME.std()[::-1]
THREAT = {"bounds": BOUNDS, "scale": SCALE}


def estimator():
    return ag.RobustQuantumClassifier(epochs=1, layers=1, objective="probability")


@pytest.fixture(scope="module")
def pipeline():
    return make_pipeline(StandardScaler(), PCA(3), estimator()).fit(FRAME, Y)


def deployed(clf):
    deployment = ag.deploy(clf, GenericBackendV2(4, noise_info=False, seed=0))
    result = SamplerV2(seed=0).run(deployment.pubs(FRAME, shots=4000, seed=0)).result()
    return deployment.counts(result, seed=0) / 4000


def saved(clf, folder):
    ag.save(clf, folder / "clf.ag")
    return ag.load(folder / "clf.ag")


def test_every_route_gives_the_pipelines_probabilities(pipeline, tmp_path):
    expected = pipeline.predict_proba(FRAME)
    np.testing.assert_allclose(saved(pipeline, tmp_path).predict_proba(FRAME), expected)
    np.testing.assert_allclose(ag.train(pipeline, FRAME, Y, epochs=0).predict_proba(X), expected)
    np.testing.assert_allclose(
        ag.sample(pipeline, X[:3], shots=4000, seed=0) / 4000, expected[:3], atol=0.04
    )
    np.testing.assert_allclose(deployed(pipeline), expected, atol=0.04)
    np.testing.assert_array_equal(ag.smooth(pipeline, 1e-6).predict(FRAME), pipeline.predict(FRAME))


@pytest.mark.parametrize("norm", ["linf", "l2"])
def test_counterexamples_fool_the_pipeline_just_past_its_radii(pipeline, norm):
    labels = pipeline.predict(FRAME[:4])
    found = ag.certify(pipeline, FRAME[:4], labels, metric=norm, scale=SCALE)
    assert (0.8 * found.upper < found.radius).all()
    budget = 1.01 * found.upper.max()
    moved = ag.pgd(pipeline, FRAME[:4], labels, budget, norm=norm, scale=SCALE).inputs
    assert (pipeline.predict(pd.DataFrame(moved, columns=FRAME.columns)) != labels).all()


CALLS = {
    "AlphaGammaChannel": lambda clf: (
        ag.AlphaGammaChannel(clf, FRAME, Y, alpha=1, gamma=0).objective_value
    ),
    "audit": lambda clf: (
        ag.audit(clf, FRAME, Y, test_size=0.1, budgets=0.3, **THREAT).to_frame().pgd
    ),
    "calibrate_noise": lambda clf: ag.calibrate_noise(clf, 1, 0.1).gamma,
    "certify_counts": lambda clf: (
        ag.certify_counts(
            ag.sample(clf, X[:1], shots=99, seed=0), metric="l2", classifier=clf, X=X[:1]
        ).radius
    ),
    "characterize": lambda clf: ag.characterize(clf).gamma,
    "defend": lambda clf: ag.defend(
        clf, FRAME, Y, 0.3, defences=[], **THREAT
    ).classifier.predict_proba(X),
    "fgsm": lambda clf: ag.fgsm(clf, FRAME, Y, 0.3, **THREAT).inputs,
    "privacy_loss": lambda clf: ag.privacy_loss(clf, 0.1).epsilon,
    "sweep": lambda clf: ag.sweep(clf, FRAME, Y, alphas=0.9, gammas=0).lead,
    "trace_distance_bound": lambda clf: ag.trace_distance_bound(clf, FRAME, 0.1, **THREAT),
    "verify": lambda clf: ag.verify(clf, FRAME[:4], Y[:4], 0.3, **THREAT).robust,
    "worst_trace_distance": lambda clf: ag.worst_trace_distance(clf, 0.01, **THREAT),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_a_pipeline_stands_for_its_classifier(pipeline, call):
    clf = pipeline[-1].to_classifier().with_preprocessing(pipeline[:-1])
    np.testing.assert_allclose(call(pipeline), call(clf))


def test_the_estimator_and_a_search_take_raw_features_by_name():
    search = GridSearchCV(estimator(), {"alpha": [0.8]}, cv=2).fit(FRAME, Y)
    for model in search, search.best_estimator_:
        assert ag.pgd(model, FRAME, Y, 0).accuracy == model.score(FRAME, Y)
        with pytest.raises(ValueError, match="columns"):
            ag.pgd(model, FRAME.iloc[:, ::-1], Y, 0)
    with pytest.raises(NotFittedError):
        ag.pgd(estimator(), FRAME, Y, 0)
