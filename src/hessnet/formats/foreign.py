"""A `Network` and its weights from a multilayer perceptron that was trained elsewhere."""

from typing import Any

import numpy as np

from hessnet.derivatives.network import Network

_SKLEARN_HIDDEN = {"tanh": "tanh", "logistic": "sigmoid", "relu": "relu", "identity": "identity"}
_SKLEARN_OUTPUT = {"identity": "linear", "logistic": "sigmoid", "softmax": "softmax"}
_TORCH_HIDDEN = ("tanh", "sigmoid", "relu", "softplus")
_TORCH_NO_EFFECT = ("identity", "dropout", "alphadropout", "flatten")


def from_sklearn(model: Any) -> tuple[Network, np.ndarray]:
    """The network and weights of a fitted `MLPRegressor` or `MLPClassifier`.

    For two classes there is one sigmoid output: the probability of `model.classes_[1]`.
    """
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
    return network, network.pack([(matrix.T, biases) for matrix, biases in layers])


def from_torch(model: Any, *, output: str | None = None) -> tuple[Network, np.ndarray]:
    """The network and weights of a PyTorch module that is a chain of `Linear`s and activations.

    The module is read as in evaluation mode, on rows of inputs. A final sigmoid or softmax
    becomes the output; for a module that returns logits, say which with `output`.
    A `Linear` without a bias gets a mask.
    """
    linears: list[Any] = []
    after: list[str] = []
    for label, kind, module in _torch_chain(model):
        if kind == "linear":
            if any(module.weight is other.weight for other in linears):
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

    matrices = [_numpy(linear.weight) for linear in linears]
    biases = [
        np.zeros_like(matrix[:, 0]) if linear.bias is None else _numpy(linear.bias)
        for linear, matrix in zip(linears, matrices, strict=True)
    ]
    present = [
        np.r_[np.ones(m.size, bool), np.full(len(m), linear.bias is not None)]
        for linear, m in zip(linears, matrices, strict=True)
    ]
    network = Network(
        [matrices[0].shape[1], *map(len, matrices)],
        activation=after,
        output=output or ending.replace("identity", "linear"),
        mask=None if all(map(np.all, present)) else np.concatenate(present),
    )
    return network, network.pack(list(zip(matrices, biases, strict=True)))


def _torch_chain(model: Any) -> list[tuple[str, str, Any]]:
    """What the forward method does: a label, a kind and the module (if any) of each step."""
    if not any(base.__module__.startswith("torch.nn") for base in type(model).__mro__):
        raise TypeError(f"from_torch takes a torch.nn.Module, not {_name(model)}")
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
        kind = "linear" if isinstance(module, nn.Linear) else name.lower()
        # A module holds its settings, and a function gets them as arguments.
        settings = vars(module) if module is not None else {**node.kwargs, "others": node.args[1:]}
        if node.all_input_nodes != [previous] or not _expressible(kind, settings):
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
    return kind in ("linear", *_TORCH_HIDDEN, *_TORCH_NO_EFFECT)


def _numpy(tensor: Any) -> np.ndarray:
    """Half precision is widened, since the core computes in float32 or float64."""
    return (tensor if tensor.itemsize == 8 else tensor.float()).numpy(force=True)


def _name(thing: Any) -> str:
    return type(thing).__name__
