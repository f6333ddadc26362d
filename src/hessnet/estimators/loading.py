"""A saved model as an estimator."""

from pathlib import Path

from hessnet.estimators.classifier import Classifier
from hessnet.estimators.regressor import Regressor
from hessnet.formats import model_file


def load(path: str | Path) -> Regressor | Classifier:
    """The model that `save` wrote. No code in the file is run; a bad file is a ValueError."""
    model = model_file.load(path)
    return (Classifier if len(model.target.classes) else Regressor).holding(model)
