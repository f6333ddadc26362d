"""The operations in PyTorch, BackPACK and curvlinops."""

import copy
import itertools

import numpy as np
import torch
from backpack import backpack, extend, extensions
from curvlinops import GGNLinearOperator, HessianLinearOperator
from torch import func, nn

HIDDEN = {"tanh": nn.Tanh, "sigmoid": nn.Sigmoid, "relu": nn.ReLU}
OUTPUT = {"linear": lambda a: a, "sigmoid": torch.sigmoid, "softmax": lambda a: a.softmax(-1)}
ERROR = {"linear": nn.MSELoss, "sigmoid": nn.BCEWithLogitsLoss, "softmax": nn.CrossEntropyLoss}


def flat(result):
    parts = [result] if isinstance(result, torch.Tensor) else result
    return np.concatenate([part.numpy(force=True).ravel() for part in parts])


def contenders(operation, case, device="cpu"):
    w, v, X, T = (torch.asarray(each, device=device) for each in case.data())
    like, room = {"dtype": w.dtype, "device": device}, 1 if str(device) == "cpu" else 100
    W, N, K = len(w), case.rows, case.sizes[-1]
    modules = []
    for inputs, units in itertools.pairwise(case.sizes):
        modules += [nn.Linear(inputs, units, **like), HIDDEN[case.activation]()]
    model = nn.Sequential(*modules[:-1])
    parameters = list(model.parameters())
    nn.utils.vector_to_parameters(w, parameters)
    error, scale = ERROR[case.output](reduction="sum"), 0.5 if case.output == "linear" else 1.0
    T = T.argmax(1) if case.output == "softmax" else T

    def shaped(w):
        parts = w.split([p.numel() for p in parameters])
        return [part.reshape(p.shape) for part, p in zip(parts, parameters, strict=True)]

    def logits(w, X):
        names = [name for name, _ in model.named_parameters()]
        return func.functional_call(model, dict(zip(names, shaped(w), strict=True)), (X,))

    @torch.no_grad()
    def predict():
        return OUTPUT[case.output](model(X))

    def gradient(create_graph=False):
        return torch.autograd.grad(scale * error(model(X), T), parameters, None, None, create_graph)

    direction = shaped(v)

    def input_jacobian():
        inputs = X.detach().requires_grad_()
        y = OUTPUT[case.output](model(inputs)).sum(0)
        return torch.stack([torch.autograd.grad(yk, inputs, retain_graph=True)[0] for yk in y], 1)

    def hessian():
        by_w = func.grad(lambda w: scale * error(logits(w, X), T))
        return func.jacrev(by_w, chunk_size=max(1, room * 50_000 // N))(w)

    def gauss_newton():
        def rows(x):
            a, back = func.vjp(lambda w: logits(w, x), w)
            y, eye = OUTPUT[case.output](a), torch.eye(K, **like)
            if case.output == "softmax":
                eye = y.sqrt()[:, None] * (eye - y)
            elif case.output == "sigmoid":
                eye = eye * (y * (1 - y)).sqrt()
            return func.vmap(back)(eye)[0]

        G = torch.zeros(W, W, **like)
        for block in X.split(max(100, room * 3_000_000 // (W * K))):
            J = func.vmap(rows)(block).reshape(-1, W)
            G.addmm_(J.T, J)
        return G

    packed, packed_error = extend(copy.deepcopy(model)), extend(copy.deepcopy(error))

    def by_backpack(extension, name):
        for block, targets in zip(X.split(2000), T.split(2000), strict=True):
            with backpack(extension()):
                packed_error(packed(block), targets).backward()
            yield [getattr(p, name) for p in packed.parameters()]

    def backpack_diagonal():
        blocks = by_backpack(extensions.DiagHessian, "diag_h")
        return scale * sum(torch.cat([part.ravel() for part in parts]) for parts in blocks)

    def backpack_gauss_newton():
        G = torch.zeros(W, W, **like)
        for parts in by_backpack(extensions.SqrtGGNExact, "sqrt_ggn_exact"):
            J = torch.cat([part.flatten(2) for part in parts], 2).reshape(-1, W)
            G.addmm_(J.T, J, alpha=scale)
        return G

    def by_curvlinops(kind, vectors):
        operator = kind(model, error, parameters, [(X, T)], check_deterministic=False)
        return lambda: operator @ vectors

    if operation in ("hessian", "gauss_newton"):
        kind = HessianLinearOperator if operation == "hessian" else GGNLinearOperator
        forms = {"PyTorch": hessian if operation == "hessian" else gauss_newton}
        if operation == "gauss_newton":
            forms["BackPACK"] = backpack_gauss_newton
        if N * W * sum(case.sizes) < 2e7:
            forms["curvlinops"] = by_curvlinops(kind, scale * torch.eye(W, **like))
        return forms
    return {
        "prediction": {"PyTorch": predict},
        "gradient": {"PyTorch": gradient},
        "input_jacobian": {"PyTorch": input_jacobian},
        "diagonal": {"BackPACK": backpack_diagonal},
        "hessian_vector": {
            "PyTorch": lambda: torch.autograd.grad(gradient(True), parameters, direction),
            "curvlinops": by_curvlinops(HessianLinearOperator, scale * v),
        },
    }[operation]
