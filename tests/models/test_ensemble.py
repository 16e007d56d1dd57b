import numpy as np

from slipmap_core.models.kinds import model_named
from tests.models.areas import ground, training

PARTS = ["anfis", "mlp", "gam", "forest", "boosting"]


def test_each_member_is_the_mean_of_the_five_models_members():
    values = ground(500, seed=1)[0]
    parts = [model_named(name).fit(training()).member_scores(values) for name in PARTS]
    ensemble = model_named("ensemble").fit(training())
    np.testing.assert_allclose(ensemble.member_scores(values), np.mean(parts, axis=0), atol=1e-6)


def test_parts_already_fitted_are_reused_and_their_time_is_counted():
    data = training()
    parts = [model_named(name).fit(data) for name in PARTS]
    ensemble = model_named("ensemble").fit(data)
    assert all(own is part for own, part in zip(ensemble.parts, parts, strict=True))
    assert ensemble.seconds >= sum(part.seconds for part in parts)
