"""Held-out AUC on real study areas, beside scikit-learn on the same rows and spatial folds."""

import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import slipmap
from benchmarks.harness import WORK
from benchmarks.real_areas import ABSENT, DATA, FROM_FILES, FROM_TABLES
from tests.runs.files import auc_from_samples, columns

SEEDS = range(3)
PAPER_FORMS = ["anfis-gwo-paper", "mlp-bbo-paper"]
"""Each paper's winner, at its own budget."""
TERRAIN = ["elevation", "slope", "aspect", "plan_curvature", "profile_curvature"]


def rows():
    if not DATA.is_dir():
        yield ABSENT
        return
    tables = yield from _table(FROM_TABLES, _from_table)
    files = yield from _table(FROM_FILES, _from_files)
    gaps = {
        "Tables: ensemble over the forest": (tables["ensemble"] - tables["forest"], 0.015),
        "Tables: ensemble over the better paper form": (
            tables["ensemble"].mean() - max(tables[name].mean() for name in PAPER_FORMS),
            0.02,
        ),
        "Tables: ensemble against a set's best peer, at worst": (
            np.min(tables["ensemble"] - np.max([tables[name] for name in _peers(0)], axis=0)),
            -0.03,
        ),
        "Files: default run over each set's better terrain peer": (
            files["default run"] - np.maximum(files["logistic"], files["forest"]),
            0.02,
        ),
    }
    for claim, (gap, target) in gaps.items():
        verdict = "met" if np.mean(gap) >= target else "missed"
        yield {"Claim": claim, "AUC": f"{np.mean(gap):+.3f}", "Target": f"{target:+g}, {verdict}"}


def _table(areas, score):
    """Yield each area's mean AUCs over the seeds, then their mean; return them by model."""
    found = {}
    for area, options in areas.items():
        runs = [score(options, seed) for seed in SEEDS]
        for name in runs[0]:
            found.setdefault(name, []).append(np.mean([run[name] for run in runs]))
        yield {"Area": area} | {name: f"{aucs[-1]:.3f}" for name, aucs in found.items()}
    yield {"Area": "mean"} | {name: f"{np.mean(aucs):.3f}" for name, aucs in found.items()}
    return {name: np.array(aucs) for name, aucs in found.items()}


def _from_table(options, seed):
    models = ["ensemble", *PAPER_FORMS]
    result = slipmap.run(**options, models=models, seed=seed, out=WORK / "accuracy")
    ours = {model.name: model.auc for model in result.scores.models}
    return ours | _peer_aucs(result, result.provenance.variables, _peers(seed))


def _from_files(options, seed):
    result = slipmap.run(**options, seed=seed, out=WORK / "accuracy")
    terrain = [variable for variable in result.provenance.variables if variable.name in TERRAIN]
    peers = {name: peer for name, peer in _peers(seed).items() if name != "boosting"}
    return {"default run": result.scores.model().auc} | _peer_aucs(result, terrain, peers)


def _peers(seed):
    return {
        "logistic": LogisticRegression(max_iter=1000),
        "forest": RandomForestClassifier(random_state=seed, n_jobs=-1),
        "boosting": HistGradientBoostingClassifier(random_state=seed),
    }


def _peer_aucs(result, variables, peers):
    """Give the peers what a careful user would: scaled values, aspect as a circle, dummies."""
    samples, numbers, codes = columns(result.file("samples.csv")), [], []
    for variable in variables:
        values = samples[variable.name]
        if variable.scale == "categorical":
            codes.append(np.unique(values, return_inverse=True)[1])
        elif variable.scale == "circular":
            numbers += [wave(np.radians(values)) * (values >= 0) for wave in (np.sin, np.cos)]
        else:
            numbers.append(values)
    inputs = np.column_stack(numbers + codes)
    encoder = make_column_transformer(
        (StandardScaler(), slice(len(numbers))),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    for name, peer in peers.items():
        scores = samples[f"score_{name}"] = np.zeros(len(inputs))
        for fold in np.unique(samples["fold"]):
            test = samples["fold"] == fold
            fitted = make_pipeline(encoder, peer).fit(inputs[~test], samples["label"][~test])
            scores[test] = fitted.predict_proba(inputs[test])[:, 1]
    return {name: auc_from_samples(samples, name) for name in peers}
