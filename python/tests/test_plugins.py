import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier

import wiretell
from wiretell import Attack, Trace


def audit(visits, attacks="cumul", defenses="none", **options):
    return wiretell.audit("sites", visits, attacks, defenses, split="time", **options)


def retrained(results, defense):
    return next(own for own in results["results"] if own["defense"] == defense)


def test_a_function_scores_and_costs_as_the_same_defense_of_ours(visits):
    def to_mtu(trace):
        return trace.times, np.sign(trace.sizes) * 1500

    def spaced(trace):
        times = trace.times.copy()
        for way in (trace.sizes > 0, trace.sizes < 0):
            steps = 0.125 * np.arange(way.sum())
            times[way] = np.maximum.accumulate(times[way] - steps) + steps
        return Trace(times, trace.sizes)

    ours = ["pad", "constant-rate:gap=125ms,mode=spacing"]
    results = audit(visits, defenses=[to_mtu, spaced, *ours])
    for own, spec in zip(["to_mtu", "spaced"], ours, strict=True):
        found, expected = retrained(results, own), retrained(results, spec)
        assert found["accuracy"] == expected["accuracy"] and found["cost"]["bandwidth"] == expected["cost"]["bandwidth"]
        assert found["cost"]["delay_ms"] == pytest.approx(expected["cost"]["delay_ms"])


def test_random_defenses_repeat_at_any_thread_count(visits):
    def by_rng(trace, rng):
        kept, later = rng.random(len(trace)) < 0.5, trace.times + rng.random(len(trace))
        return trace.with_dummies(later[kept], -512)

    def by_globals(trace):
        return trace.with_dummies(np.random.random(np.random.randint(200)), 512)

    before = np.random.get_state()[1].copy()
    one, other = (audit(visits, defenses=[by_rng, by_globals], threads=count, link="1Gbit") for count in (1, 3))
    assert one == other and np.array_equal(np.random.get_state()[1], before)
    assert retrained(one, "by_rng+link:rate=1Gbit")["cost"]["bandwidth"] == pytest.approx(0.5, abs=0.03)


def test_a_defense_is_fitted_on_the_training_side_alone(visits):
    seen = []

    class Fitted:
        def fit(self, traces, labels):
            seen.append((len(traces), np.bincount(labels).tolist()))
            self.size = 1024

        def __call__(self, trace):
            return trace.times, np.sign(trace.sizes) * self.size

    assert retrained(audit(visits, defenses=Fitted()), "Fitted")["cost"]["bandwidth"] == 1
    assert seen == [(56, [14] * 4)]


def fills_to_a_length(trace):
    return trace.with_dummies(np.linspace(0, trace.times[-1], 200 - len(trace)), -512)


SHARED = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("defense", "fault"),
    [
        (fills_to_a_length, "looks into the future"),
        (lambda trace: (trace.times / 2, trace.sizes), "looks into the future"),
        (lambda trace: (trace.times[1:], trace.sizes[1:]), "loses 512 real bytes"),
        (lambda trace: (trace.times + SHARED.random(), trace.sizes), "same seed"),
        (lambda trace: None, "not NoneType"),
    ],
)
def test_a_faulty_defense_is_refused(defense, fault, visits):
    with pytest.raises(wiretell.InputError, match=fault):
        audit(visits, defenses=defense)


def test_a_defense_may_declare_that_it_looks_ahead(visits):
    def ideal(trace):
        return fills_to_a_length(trace)

    ideal.looks_ahead = True
    assert "no network could run it" in audit(visits, defenses=ideal).verdict


def test_a_users_exception_arrives_as_it_is(visits):
    with pytest.raises(ZeroDivisionError) as caught:
        audit(visits, defenses=lambda trace: 1 / 0)
    assert caught.traceback[-1].name == "<lambda>"


def test_an_attack_is_retrained_behind_each_defense_and_never_sees_test_labels(visits):
    fits = []

    class ByLength:
        def fit(self, X, y):
            fits.append(X.shape)
            self.means = np.array([np.abs(X[y == label]).sum(axis=1).mean() for label in range(4)])

        def predict_proba(self, X):
            return np.eye(4)[np.abs(np.abs(X).sum(axis=1)[:, None] - self.means).argmin(axis=1)]

    results = audit(visits, Attack(ByLength(), input="directions", length=300), "buflo:duration=20s")
    assert [own["accuracy"]["value"] for own in results["results"]] == [1, 0.25, 0.25]
    assert fits == [(56, 300)] * 3, "with no defense, with shuffled labels, and behind the defense"


def test_estimators_plug_in(visits):
    attacks = [RandomForestClassifier(20), RandomForestClassifier(5), wiretell.Classifier("cumul")]
    results = audit(visits, attacks, "front:n=300")
    names = ["RandomForestClassifier", "RandomForestClassifier-2", "Classifier"]
    assert [(own["attack"], own["accuracy"]["value"] > 0.9) for own in results["results"][:3]] == [
        (name, True) for name in names
    ]
    assert results == audit(visits, attacks, "front:n=300")
    with pytest.raises(wiretell.UsageError, match="fit and predict_proba"):
        audit(visits, object())


def test_plugins_run_on_devices():
    def slower(trace):
        return Trace(trace.times + 0.25, trace.sizes, udp=trace.udp)

    outcome = retrained(wiretell.demo("devices", RandomForestClassifier(10), slower, split="time"), "slower")
    assert outcome["accuracy"]["value"] > 0.8 and outcome["cost"]["delay_ms"]["max"] == pytest.approx(250)


def test_a_pytorch_module_plugs_in(visits):
    torch = pytest.importorskip("torch")
    results = audit(visits, Attack(torch.nn.Linear(130, 4), length=130, epochs=100), "pad")
    assert results["results"][0]["accuracy"]["value"] > 0.9 and not results["defenses"][1]["provisional"]
