"""`with_preprocessing` against scikit-learn's own `transform`."""

import numpy as np
import pandas as pd
import pytest
from sklearn import cross_decomposition, decomposition, preprocessing, random_projection
from sklearn.cluster import FeatureAgglomeration
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, Normalizer, StandardScaler

import qiskit_alphagamma as ag

RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 6)) @ RNG.normal(size=(6, 6)) + [0, 5, -3, 40, 0, 1]
Y, NAMES = np.arange(60) % 4, list("abcdef")
# Wider than the fitting data, so that some entries are clipped.
HELD_OUT = X.mean(axis=0) + 6 * RNG.normal(size=(20, 6))


def classifier(width, encoding=ag.angle_encoding):
    circuit = encoding(width)
    ansatz = ag.strongly_entangling_layers(circuit.num_qubits, 2)
    return ag.QuantumClassifier(circuit, ansatz, np.arange(ansatz.num_parameters) * 0.37)


def columns(*parts, **options):
    return ColumnTransformer([(f"part{i}", *part) for i, part in enumerate(parts)], **options)


FOLLOWED = [
    StandardScaler(),
    StandardScaler(with_mean=False),
    StandardScaler(with_std=False),
    MinMaxScaler((0, np.pi), clip=True),
    preprocessing.MaxAbsScaler(),
    preprocessing.RobustScaler(),
    preprocessing.RobustScaler(with_centering=False, unit_variance=True),
    PCA(3),
    PCA(3, whiten=True),
    decomposition.IncrementalPCA(3),
    decomposition.TruncatedSVD(3),
    decomposition.FastICA(2, random_state=0, tol=1),
    decomposition.FactorAnalysis(2, tol=10),
    decomposition.KernelPCA(3),
    cross_decomposition.PLSRegression(2),
    LinearDiscriminantAnalysis(),
    FeatureAgglomeration(3),
    random_projection.SparseRandomProjection(3, random_state=0),
    SelectKBest(k=3),
    make_pipeline(SimpleImputer(), StandardScaler(), PCA(4), MinMaxScaler(clip=True)),
    make_pipeline(MinMaxScaler(clip=True), "passthrough", make_pipeline(PCA(2), StandardScaler())),
    columns(
        (make_pipeline(MinMaxScaler(clip=True), PCA(1)), [4, 1, 0]),
        ("drop", [2]),
        (StandardScaler(), []),
        remainder="passthrough",
        transformer_weights={"part0": 2.5},
    ),
    FeatureUnion([("a", PCA(2)), ("b", SelectKBest(k=1)), ("c", "drop")]),
    FunctionTransformer(),
    FunctionTransformer(np.clip, kw_args={"a_min": -1, "a_max": [1, 2, 3, 4, 5, 6]}),
    FunctionTransformer(lambda X: np.pi * (1 - X[:, [5, 0, 2]] / [2, 3, 4]) - 2),
    FunctionTransformer(lambda X: -np.minimum(1, np.maximum(X @ np.tri(6, 3), -2)).clip(0.5)),
    FunctionTransformer(lambda X: np.pad(X[:, :2], ((0, 0), (1, 2)), constant_values=0.3)),
]


@pytest.mark.parametrize("transformer", FOLLOWED, ids=lambda each: type(each).__name__)
def test_probabilities_and_gradients_are_those_behind_the_transformer(transformer):
    features = transformer.fit(X, Y).transform(HELD_OUT)
    inner = classifier(features.shape[1])
    clf = inner.with_preprocessing(transformer)
    assert clf.num_features == 6
    np.testing.assert_allclose(
        clf.predict_proba(HELD_OUT), inner.predict_proba(features), atol=1e-10
    )
    direction = 1e-6 * np.arange(-2.5, 3)
    up, down = (
        -np.log(inner.predict_proba(transformer.transform(HELD_OUT + sign * direction))[:, 1])
        for sign in (1, -1)
    )
    slopes = clf.loss_gradient(HELD_OUT, np.ones(20)) @ direction
    np.testing.assert_allclose(slopes, (up - down) / 2, rtol=1e-5, atol=1e-11)


def test_a_fit_in_single_precision_is_followed_in_double():
    transformer = make_pipeline(StandardScaler(), PCA(3, whiten=True), MinMaxScaler())
    features = transformer.fit(X.astype(np.float32)).transform(HELD_OUT)
    clf = classifier(3).with_preprocessing(FrozenEstimator(transformer))
    expected = classifier(3).predict_proba(features)
    np.testing.assert_allclose(clf.predict_proba(HELD_OUT), expected, atol=1e-10)


@pytest.mark.parametrize("output", ["default", "pandas"])
def test_columns_are_selected_and_checked_by_name(output):
    frame, held_out = pd.DataFrame(X, columns=NAMES), pd.DataFrame(HELD_OUT, columns=NAMES)
    parts = (PCA(1), ["f", "b"]), (StandardScaler(), make_column_selector("[cd]"))
    transformer = make_pipeline(MinMaxScaler().set_output(transform="pandas"), columns(*parts))
    transformer[-1].set_output(transform=output)
    features = transformer.fit(frame).transform(held_out)
    clf = classifier(3).with_preprocessing(transformer)
    np.testing.assert_allclose(clf.predict_proba(held_out), classifier(3).predict_proba(features))
    with pytest.raises(ValueError, match=r"columns \['f', 'e'"):
        clf.predict(held_out[NAMES[::-1]])


def test_outputs_in_another_order_than_the_classifier_was_trained_on_are_refused():
    frame = pd.DataFrame(X[:, :2], columns=["a", "b"])
    clf = ag.train(classifier(2), frame, Y % 2, epochs=0)
    with pytest.raises(ValueError, match=r"gives the columns \['b', 'a'\].*\['a', 'b'\]"):
        clf.with_preprocessing(StandardScaler().fit(frame[["b", "a"]]))


def test_images_go_through_a_function_that_flattens_them():
    images, held_out = X.reshape(-1, 2, 3), HELD_OUT.reshape(-1, 2, 3)
    flatten = FunctionTransformer(lambda X: X.reshape(len(X), -1) / 255)
    for transformer in make_pipeline(flatten, PCA(2, whiten=True)), flatten:
        features = transformer.fit(images).transform(held_out)
        inner = classifier(features.shape[1])
        found = inner.with_preprocessing(transformer).predict_proba(held_out)
        np.testing.assert_allclose(found, inner.predict_proba(features))


@pytest.mark.parametrize("norm", ["l1", "l2", "max"])
def test_normalising_is_followed_before_amplitudes_only(norm):
    transformer = make_pipeline(StandardScaler(), Normalizer(norm), SelectKBest(k=4)).fit(X, Y)
    inner = classifier(4, ag.amplitude_encoding)
    expected = inner.predict_proba(transformer.transform(HELD_OUT))
    whole = inner.with_preprocessing(transformer)
    in_parts = inner.with_preprocessing(transformer[2:]).with_preprocessing(transformer[:2])
    for clf in whole, in_parts:
        np.testing.assert_allclose(clf.predict_proba(HELD_OUT), expected)
    for clf in classifier(4), inner.with_preprocessing(StandardScaler().fit(X[:, :4])):
        with pytest.raises(ValueError, match=r"Normalizer.*amplitude"):
            clf.with_preprocessing(transformer)
    with pytest.raises(ValueError, match=r"After preprocessing, X\[0\] is a zero vector"):
        inner.with_preprocessing(SelectKBest(k=4).fit(X, Y)).predict(np.zeros(6))


class Squashing(StandardScaler):
    def transform(self, X):
        return np.tanh(super().transform(X))


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        (preprocessing.QuantileTransformer(n_quantiles=5), "QuantileTransformer"),
        (preprocessing.PolynomialFeatures(), "PolynomialFeatures"),
        (decomposition.KernelPCA(6, kernel="rbf"), "KernelPCA"),
        (SimpleImputer(missing_values=0), "SimpleImputer"),
        (Squashing(), "Squashing"),
        (FunctionTransformer(np.tanh), "applies tanh"),
        (FunctionTransformer(lambda X: X * X), "combines X with itself"),
        (FunctionTransformer(lambda X: 1 / X), "applies divide"),
        (FunctionTransformer(lambda X: X - X.mean(axis=0)), "uses X.mean"),
        (FunctionTransformer(lambda X: np.add(X, 1, out=X)), "in place"),
        (FunctionTransformer(lambda X: np.where(abs(X - 7) < 1e-3, 0, X)), "applies absolute"),
        (make_pipeline(Normalizer(), StandardScaler()), "Normalizer"),
        (columns((Normalizer(), [0, 1]), remainder="passthrough"), "only a part"),
    ],
)
def test_a_step_that_cannot_be_followed_is_refused_by_name(step, cause):
    transformer = Pipeline([("first", StandardScaler()), ("odd", step)]).fit(X)
    with pytest.raises(ValueError, match=rf"transformer\['odd'\].*{cause}"):
        classifier(6, ag.amplitude_encoding).with_preprocessing(transformer)


def test_mistakes_are_named():
    states = ag.QuantumClassifier(None, readout=ag.Readout.qubits([0]))
    for clf, transformer, cause in [
        (classifier(3), PCA(3), "PCA, is not fitted"),
        (classifier(3), PCA(2).fit(X), "gives 2 features, but what follows takes 3"),
        (classifier(3), np.tanh, "Wrap a function in FunctionTransformer"),
        (classifier(3), FunctionTransformer(lambda X: X / len(X)), "differs on probe inputs"),
        (states, PCA(2).fit(X), "takes states"),
    ]:
        with pytest.raises((ValueError, TypeError), match=cause):
            clf.with_preprocessing(transformer)


def test_a_later_fit_of_the_transformer_changes_nothing():
    transformer = PCA(2).fit(X)
    clf = classifier(2).with_preprocessing(transformer)
    before = clf.predict_proba(HELD_OUT)
    transformer.components_ *= 2
    np.testing.assert_array_equal(clf.predict_proba(HELD_OUT), before)
