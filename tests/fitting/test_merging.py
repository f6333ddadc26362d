"""A few rows go through one merged network, and get what they would among many."""

from pathlib import Path

import numpy as np
import pytest
from problems import assert_close, random_problem

import hessnet as hn
from hessnet.model.committee import Committee, Member
from hessnet.network.projection import FixedLayer, Projection

KEPT = sorted((Path(__file__).parents[1] / "files" / "kept").glob("*/*.hessnet"))


@pytest.mark.parametrize("path", KEPT, ids=lambda path: path.stem)
def test_saved_models(path):
    model = hn.load(path).model_
    features = np.random.default_rng(0).normal(size=(40, len(model.encoder.column)))

    def parts(features):
        found = model.target.distribution(features, *model.members.moments(features))
        return np.array([each for each in vars(found).values() if type(each) is np.ndarray])

    for rows in (1, 3):
        assert_close(parts(features[:rows]), parts(features)[:, :rows])


@pytest.mark.parametrize("output", ["linear", "sigmoid", "softmax"])
def test_members_of_any_graph(output):
    rng, members = np.random.default_rng(0), []
    for seed in range(7):
        other = random_problem(seed, custom=False).net
        sizes = [5 if seed % 2 else other.sizes[0], *other.sizes[1:-1], 3]
        net = hn.Network(sizes, activation=other.activation, skips=other.skips, output=output)
        net = net.with_settings(mask=np.r_[rng.random(net.n_weights - 1) < 0.8, True])
        loss = hn.Loss(net, rng.normal(size=(4, sizes[0])), rng.dirichlet(np.ones(3), 4))
        form = "rows" if seed % 3 else "dense"
        posterior = hn.laplace(loss, net.init(seed), hn.Prior.weight_decay(net), form=form)
        layer = FixedLayer(rng.normal(size=(3, sizes[0])), rng.normal(size=sizes[0]), "silu")
        projection = Projection() if seed % 2 else Projection(np.array([4, 0, 0]), (layer,))
        members.append(Member("any", 1 / 7, posterior, projection))
    committee, X = Committee(members), rng.normal(size=(40, 5))
    assert committee._merges(X[:2]) and not committee._merges(X)
    if output == "linear":
        assert_close(committee.outputs(X[:2]), committee.outputs(X)[:2])
        assert_close(committee.moments(X[:2])[1], committee.moments(X)[1][:2])
    else:
        expected = sum(m.posterior.moderated(m.inputs(X[:2])) for m in members) / 7
        assert_close(committee.outputs(X[:2]), expected)
