"""The default fit against the best of four scikit-learn models, on many kinds of table."""

import argparse
import warnings
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from sklearn import ensemble, gaussian_process, linear_model, metrics, neural_network
from sklearn.compose import TransformedTargetRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import hessnet as hn
from benchmarks.tables import classification_tables, regression_tables
from benchmarks.timing import geometric_mean

_MOST_GP_WORK = 1.2e7  # rows² × length scales, beyond which all inputs share one


def regressors(rows, inputs):
    lengths = np.full(inputs if rows * rows * inputs < _MOST_GP_WORK else 1, inputs**0.5)
    models = {
        "MLP": neural_network.MLPRegressor(
            hidden_layer_sizes=(64, 64), max_iter=500, random_state=0
        ),
        "boosting": ensemble.HistGradientBoostingRegressor(random_state=0),
        "GP": gaussian_process.GaussianProcessRegressor(
            1 * RBF(lengths) + WhiteKernel(0.1, (1e-10, 10))
        ),
        "linear": linear_model.BayesianRidge(),
        "lasso": linear_model.LassoCV(alphas=30, tol=1e-3),
    }
    return {
        name: TransformedTargetRegressor(m, transformer=StandardScaler())
        for name, m in models.items()
    }


def classifiers(rows, inputs, classes):
    models = {
        "MLP": neural_network.MLPClassifier(max_iter=500, random_state=0),
        "boosting": ensemble.HistGradientBoostingClassifier(random_state=0),
        "linear": linear_model.LogisticRegression(max_iter=1000),
    }
    if rows * rows * classes < 2e6:
        models["GP"] = gaussian_process.GaussianProcessClassifier(1 * RBF(inputs**0.5))
    return models


def compare(name, table, classes):
    warnings.simplefilter("ignore")
    X, y, new_X, new_y = table

    def error(model):
        if classes:
            return metrics.log_loss(new_y, model.predict_proba(new_X), labels=model.classes_)
        return metrics.root_mean_squared_error(new_y, model.predict(new_X))

    peers = classifiers(*X.shape, len(set(y))) if classes else regressors(*X.shape)
    errors = {n: error(make_pipeline(StandardScaler(), m).fit(X, y)) for n, m in peers.items()}
    model = (hn.Classifier if classes else hn.Regressor)(n_jobs=1).fit(X, y)
    if classes:
        note = f"{np.sum(model.predict(new_X) != new_y)} of {len(new_y)} wrong"
    else:
        low, high = model.predict_interval(new_X)
        note = f"{np.mean((low <= new_y) & (new_y <= high)):.1%}"
    best = min(errors, key=errors.get)
    return name, error(model), best, errors[best], note


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=Path, nargs="?", help="the folder that holds uci/ and classic/"
    )
    parser.add_argument(
        "--seed", type=int, default=0, help="of the generated tables and the splits"
    )
    options = parser.parse_args()
    for classes, tables in enumerate((regression_tables, classification_tables)):
        jobs = (delayed(compare)(*named, classes) for named in tables(options.seed, options.data))
        print(
            "\n| Table | hessnet | Best peer | Ratio |",
            "Errors |" if classes else "In 95% interval |",
        )
        print("|---|---|---|---|---|")
        ratios = []
        for name, ours, peer, theirs, note in Parallel(-1, return_as="generator")(jobs):
            ratios.append(ours / theirs)
            print(
                f"| {name} | {ours:.4g} | {theirs:.4g} {peer} | {ratios[-1]:.2f} | {note} |",
                flush=True,
            )
        print(f"| geometric mean | | | {geometric_mean(ratios):.2f} | |")


if __name__ == "__main__":
    main()
