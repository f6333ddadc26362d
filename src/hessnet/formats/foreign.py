"""A `Network` and its weights from a multilayer perceptron that was trained elsewhere."""

import copy
from typing import Any

import numpy as np

from hessnet.derivatives.network import Network

_SKLEARN_HIDDEN = {"tanh": "tanh", "logistic": "sigmoid", "relu": "relu", "identity": "identity"}
_SKLEARN_OUTPUT = {"identity": "linear", "logistic": "sigmoid", "softmax": "softmax"}
_TORCH_HIDDEN = ("tanh", "sigmoid", "relu", "softplus")
_TORCH_NO_EFFECT = ("identity", "dropout", "alphadropout", "flatten")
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
    """The network and weights of a PyTorch module that is a chain of `Linear`s and activations.

    The module is read as in evaluation mode, on rows of inputs. A final sigmoid or softmax
    becomes the output; for a module that returns logits, say which with `output`.
    A `Linear` without a bias gets a mask. The module itself is left as it is.
    """
    if not any(base.__module__.startswith("torch.nn") for base in type(model).__mro__):
        raise TypeError(f"from_torch takes a torch.nn.Module, not {_name(model)}")
    import torch

    with torch.no_grad(), torch.random.fork_rng(devices=[]):
        evaluated = _torch_copy(model)
        linears, activations, ending = _torch_layers(evaluated, output)
        try:
            rows = _trial_rows(linears[0].weight.shape[1])
            # Only in a call do pruning, weight_norm and spectral_norm bring a weight up to date.
            own = evaluated(torch.tensor(rows, device="cpu")).numpy(force=True)
        except RuntimeError as error:
            raise ValueError(
                f"{_name(model)} cannot be compared with a Network, since it fails on rows of "
                f"float64, as a quantised module does: {error}"
            ) from None
        layers = [(_numpy(linear.weight), _numpy(linear.bias)) for linear in linears]
    present = np.concatenate(
        [np.r_[np.ones(m.size, bool), np.full(len(m), b is not None)] for m, b in layers]
    )
    sizes = [rows.shape[1], *(len(matrix) for matrix, _ in layers)]
    shape: dict[str, Any] = {"activation": activations, "mask": None if present.all() else present}
    network = Network(sizes, output=ending, **shape)
    w = network.pack([(m, np.zeros(len(m)) if b is None else b) for m, b in layers])
    _require_same(network.predict(w, rows), own, model)
    # Half precision is widened, since the core computes in float32 or float64.
    double = any(parameter.itemsize == 8 for parameter in model.parameters())
    return Network(sizes, output=output or ending, **shape), w if double else w.astype(np.float32)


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


def _torch_layers(model: Any, output: str | None) -> tuple[list[Any], list[str], str]:
    """The `Linear`s, the activations between them, and the module's own kind of output."""
    linears: list[Any] = []
    after: list[str] = []
    for label, kind, module in _torch_chain(model):
        if kind == "linear":
            if any({*module.parameters()} & {*other.parameters()} for other in linears):
                raise ValueError(f"a Network cannot express {label}: it shares its weights")
            if after and after[-1] == "softmax":
                raise ValueError(f"a Network cannot express the Softmax before {label}")
            linears.append(module)
            after.append("identity")
        elif not after or after[-1] != "identity":
            raise ValueError(f"a Network cannot express {label}: no Linear comes just before it")
        else:
            after[-1], last = kind, label
    if not linears:
        raise ValueError(f"{_name(model)} has no Linear layer")
    ending = after.pop()
    if ending not in ("identity", "sigmoid", "softmax"):
        raise ValueError(f"a Network cannot express {last} as its output function")
    if ending != "identity" and output not in (None, ending):
        raise ValueError(f"output={output!r} does not match {last}")
    return linears, after, ending.replace("identity", "linear")


def _torch_chain(model: Any) -> list[tuple[str, str, Any]]:
    """What the forward method does: a label, a kind and the module (if any) of each step."""
    from torch import fx, nn

    root = nn.Sequential(model)  # the tracer would take a bare Linear apart
    try:
        previous, *nodes, result = fx.Tracer().trace(root).nodes
    except (fx.proxy.TraceError, TypeError, RuntimeError) as error:
        raise ValueError(
            f"the forward method of {_name(model)} is no fixed chain: {error}"
        ) from None
    chain = []
    for node in nodes:
        module = root.get_submodule(node.target) if node.op == "call_module" else None
        name = (
            _name(module) if module is not None else getattr(node.target, "__name__", node.target)
        )
        label = f"{name} (layer {node.target.removeprefix('0.')})" if module is not None else name
        linear = isinstance(module, nn.Linear)  # a quantised layer has only the name of one
        kind = "linear" if linear else name.lower()
        # A module holds its settings, and a function gets them as arguments.
        settings = vars(module) if module is not None else {**node.kwargs, "others": node.args[1:]}
        if node.all_input_nodes != [previous] or not (linear or _expressible(kind, settings)):
            raise ValueError(f"a Network cannot express {label}")
        if kind not in _TORCH_NO_EFFECT:
            chain.append((label, kind, module))
        previous = node
    if result.args != (previous,):
        raise ValueError(f"{_name(model)} must return its last layer's result, and that alone")
    return chain


def _expressible(kind: str, settings: dict[str, Any]) -> bool:
    def setting(name: str, place: int, default: Any) -> Any:
        return settings.get(name, dict(enumerate(settings.get("others", ()))).get(place, default))

    if kind == "softplus":
        return setting("beta", 0, 1) == 1 and setting("threshold", 1, 20) >= 20
    if kind == "softmax":
        return setting("dim", 0, None) in (None, 1, -1)
    if kind == "flatten":
        return setting("start_dim", 0, 0) == 1
    return kind in (*_TORCH_HIDDEN, *_TORCH_NO_EFFECT)


def _numpy(tensor: Any) -> Any:
    return None if tensor is None else tensor.numpy(force=True)


def _name(thing: Any) -> str:
    return type(thing).__name__
