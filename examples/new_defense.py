"""Audits a defense of your own beside FRONT. Usage: python new_defense.py [TRACES]"""

import sys

import numpy as np

import wiretell


def echo(trace: wiretell.Trace, rng: np.random.Generator) -> wiretell.Trace:
    """Repeats a random share of the packets a little later, as dummies."""
    is_repeated = rng.random(len(trace)) < rng.uniform(0.2, 1.0)
    later = trace.times + rng.exponential(0.5, len(trace))
    return trace.with_dummies(later[is_repeated], trace.sizes[is_repeated])


if len(sys.argv) > 1:
    print(wiretell.audit("sites", sys.argv[1], attacks="kfp", defenses=[echo, "front"]))
else:
    print(wiretell.demo("sites", attacks="kfp", defenses=[echo, "front"]))
