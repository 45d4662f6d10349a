import pickle

import numpy as np
import pytest
from conftest import command_json
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

import wiretell


@pytest.mark.parametrize("spec", ["ensemble", "knn", "kfp:trees=50", "cumul", "forest", "df:epochs=2,length=600"])
def test_attacks_clone_fit_and_pickle(spec, visits):
    traces, labels, _, _ = wiretell.load("sites", visits)
    model = clone(wiretell.Classifier(spec))
    with pytest.raises(NotFittedError):
        model.predict(traces)
    scores = model.fit(traces[::2], labels[::2]).predict_proba(traces[1::2])
    assert scores.shape == (40, 4) and np.allclose(scores.sum(axis=1), 1, atol=1e-4)
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict_proba(traces[1::2]), scores)
    assert spec.startswith("df") or model.score(traces[1::2], labels[1::2]) > 0.9


def test_pipelines_and_searches(visits):
    traces, labels, groups, _ = wiretell.load("sites", visits)
    first = FunctionTransformer(lambda traces: [(own.times[:40], own.sizes[:40]) for own in traces])
    for steps in [(first, wiretell.Classifier("cumul")), (wiretell.Features("cumul"), DecisionTreeClassifier())]:
        assert cross_val_score(make_pipeline(*steps), traces, labels, groups=groups, cv=GroupKFold(4)).min() > 0.9
    search = GridSearchCV(wiretell.Classifier(), {"attack": ["cumul", "kfp:trees=20"]}, cv=2, n_jobs=2)
    assert search.fit(traces, labels).best_score_ > 0.9


def test_wflibs_matrix_gives_the_same_features(visits, tmp_path):
    command_json("extract", "traces", visits, "-o", tmp_path / "traces.npz")
    features = wiretell.Features("cumul")
    expected = wiretell.features(visits, set="cumul").select(features.get_feature_names_out()).to_pandas()
    assert np.allclose(features.fit_transform(np.load(tmp_path / "traces.npz")["X"]), expected)


def test_bad_input_is_refused():
    trace = wiretell.Trace([0, 1], [100, -100])
    for traces, labels, spec, cause in [
        ([trace, trace], [0, 0], "kfp", "two labels"),
        ([trace, trace], [0, 1, 1], "kfp", "needs a label"),
        ([trace, ([np.nan], [1])], [0, 1], "kfp", "times"),
        ([trace, ([0], [0])], [0, 1], "kfp", "size"),
        ([trace, "file"], [0, 1], "kfp", "not str"),
        ([trace, trace], [0, 1], "bigram", "payload"),
    ]:
        with pytest.raises(wiretell.InputError, match=cause):
            wiretell.Classifier(spec).fit(traces, labels)
