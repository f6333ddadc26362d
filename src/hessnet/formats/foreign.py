"""A `Network` and its weights from a multilayer perceptron that was trained elsewhere."""

import copy
from typing import Any

import numpy as np

from hessnet.derivatives.network import Network
from hessnet.formats.torch_layers import network_of

_SKLEARN_HIDDEN = {"tanh": "tanh", "logistic": "sigmoid", "relu": "relu", "identity": "identity"}
_SKLEARN_OUTPUT = {"identity": "linear", "logistic": "sigmoid", "softmax": "softmax"}
_TOLERANCE = 1e-7  # in float64; PyTorch's softplus is cut short at 2e-9


def from_sklearn(model: Any) -> tuple[Network, np.ndarray]:
    """The network and weights of a fitted `MLPRegressor` or `MLPClassifier`.

    For two classes there is one sigmoid output: the probability of `model.classes_[1]`.
    """
    import pandas as pd
    from sklearn.neural_network import MLPClassifier, MLPRegressor
    from sklearn.utils.validation import check_is_fitted

    if not isinstance(model, MLPRegressor | MLPClassifier):
        raise TypeError(f"from_sklearn takes an MLPRegressor or MLPClassifier, not {_name(model)}")
    check_is_fitted(model)
    if model.out_activation_ not in _SKLEARN_OUTPUT:
        raise ValueError(f"a Network cannot express the output {model.out_activation_!r}")
    network = Network(
        [model.coefs_[0].shape[0], *map(len, model.intercepts_)],
        activation=_SKLEARN_HIDDEN[model.activation],
        output=_SKLEARN_OUTPUT[model.out_activation_],
    )
    layers = zip(model.coefs_, model.intercepts_, strict=True)
    w = network.pack([(matrix.T, biases) for matrix, biases in layers])
    rows = _trial_rows(network.sizes[0])
    X = pd.DataFrame(rows, columns=getattr(model, "feature_names_in_", None))
    own = getattr(model, "predict_proba", model.predict)(X).reshape(len(rows), -1)
    _require_same(network.predict(w.astype(float), rows), own[:, -network.sizes[-1] :], model)
    return network, w


def from_torch(model: Any, *, output: str | None = None) -> tuple[Network, np.ndarray]:
    """The network and weights of a PyTorch module, read as in evaluation mode on flat rows.

    It may hold `Linear`, `BatchNorm1d`, activations, residual sums and `Flatten`. The weights are
    the `weight` and then the `bias` of each `Linear` and `BatchNorm1d`, in the order of their
    calls; shortcuts and running statistics are fixed connections. A final sigmoid or softmax
    becomes the output; for a module that returns logits, say which with `output`.
    The module itself is left as it is.
    """
    if not any(base.__module__.startswith("torch.nn") for base in type(model).__mro__):
        raise TypeError(f"from_torch takes a torch.nn.Module, not {_name(model)}")
    import torch

    from hessnet.formats.torch_steps import steps_of  # it needs PyTorch

    with torch.no_grad(), torch.random.fork_rng(devices=[]):
        evaluated = _torch_copy(model)
        steps = steps_of(evaluated)
        ending, rows = _ending(steps[-1], output), _trial_rows(steps[0].units)
        try:
            # Only in a call do pruning, weight_norm and spectral_norm bring a weight up to date.
            own = evaluated(torch.tensor(rows, device="cpu")).numpy(force=True)
        except (RuntimeError, IndexError) as error:
            raise ValueError(
                f"{_name(model)} cannot be compared with a Network, since it fails on flat rows "
                f"of float64, as a quantised module does: {error}"
            ) from None
        network, w = network_of(steps if ending == "linear" else steps[:-1], ending)
    _require_same(network.predict(w, rows), own, model)
    # Half precision is widened, since the core computes in float32 or float64.
    double = any(parameter.itemsize == 8 for parameter in model.parameters())
    return network.with_settings(output=output or ending), w if double else w.astype(np.float32)


def _trial_rows(width: int) -> np.ndarray:
    """Of every size, since the scale of the model's own inputs is not known."""
    return np.random.default_rng(0).normal(size=(48, width)) * np.geomspace(1e-3, 1e3, 48)[:, None]


def _require_same(found: np.ndarray, own: np.ndarray, model: Any) -> None:
    gap = np.abs(found - own).max() if found.shape == own.shape else np.inf
    if not gap <= _TOLERANCE * np.abs(found).max():
        raise ValueError(
            f"a Network cannot express {_name(model)}: its results differ from those of its layers "
            f"by up to {gap:.3g}, as with a hook, quantisation, dropout that stays on or a subclass"
        )


def _torch_copy(model: Any) -> Any:
    """In evaluation mode and float64, on the processor."""
    import torch

    # Pruning and weight_norm leave a computed weight on a module, which deepcopy refuses.
    attributes = (value for module in model.modules() for value in vars(module).values())
    computed = {id(t): t.detach().clone() for t in attributes if torch.is_tensor(t) and t.grad_fn}
    try:
        copied = copy.deepcopy(model, computed)
    except (TypeError, RuntimeError) as error:
        raise ValueError(f"from_torch works on a copy of {_name(model)}, but: {error}") from None
    copied.cpu().double().eval()
    return copied


def _ending(last: Any, output: str | None) -> str:
    """The module's own kind of output, from its last step."""
    ending = last.detail if last.kind == "activation" else last.kind
    if ending not in ("sigmoid", "softmax"):
        return "linear"
    if output not in (None, ending):
        raise ValueError(f"output={output!r} does not match {last.label}")
    return ending


def _name(thing: Any) -> str:
    return type(thing).__name__
