"""The operations in jit-compiled JAX, each in every form that might be its fastest."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

jax.config.update("jax_enable_x64", True)

HIDDEN = {"tanh": jnp.tanh, "sigmoid": jax.nn.sigmoid, "relu": jax.nn.relu}
OUTPUT = {"linear": lambda a: a, "sigmoid": jax.nn.sigmoid, "softmax": jax.nn.softmax}
ERROR = {
    "linear": lambda a, t: 0.5 * (a - t) ** 2,
    "sigmoid": lambda a, t: jax.nn.softplus(a) - t * a,
    "softmax": lambda a, t: -t * jax.nn.log_softmax(a),
}


def flat(result):
    return np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(result)])


def contenders(operation, case):
    w, v, X, T = case.data()
    layers, direction, X, T = jax.tree.map(
        jnp.asarray, (case.network.unpack(w), case.network.unpack(v), X, T)
    )
    w, unravel = ravel_pytree(layers)
    W, N = len(w), case.rows
    room = 1 if jax.default_backend() == "cpu" else 100  # a card needs larger batches

    def logits(layers, X):
        for matrix, biases in layers[:-1]:
            X = HIDDEN[case.activation](X @ matrix.T + biases)
        return X @ layers[-1][0].T + layers[-1][1]

    def predict(layers, X):
        return OUTPUT[case.output](logits(layers, X))

    def loss(layers, X, T):
        return ERROR[case.output](logits(layers, X), T).sum()

    def flat_loss(w, X, T):
        return loss(unravel(w), X, T)

    def hessian_vector(layers, direction, X, T):
        return jax.jvp(lambda layers: jax.grad(loss)(layers, X, T), (layers,), (direction,))[1]

    def by_products(pick):
        def run(w, X, T):
            times = jax.linearize(lambda w: jax.grad(flat_loss)(w, X, T), w)[1]

            def column(i):
                return pick(times(jax.nn.one_hot(i, W, dtype=w.dtype)), i)

            return jax.lax.map(column, jnp.arange(W), batch_size=max(1, min(W, room * 20_000 // N)))

        return run

    def gauss_newton(w, X):
        def rows(x):
            a, back = jax.vjp(lambda w: logits(unravel(w), x), w)
            y, eye = OUTPUT[case.output](a), jnp.eye(len(a), dtype=w.dtype)
            if case.output == "softmax":
                eye = jnp.sqrt(y)[:, None] * (eye - y)
            elif case.output == "sigmoid":
                eye = eye * jnp.sqrt(y * (1 - y))
            return jax.vmap(back)(eye)[0]

        J = jax.vmap(rows)(X).reshape(-1, W)
        return J.T @ J

    def gauss_newton_in_blocks(w, X):
        blocks = X[: N - N % 1000].reshape(-1, 1000, X.shape[1])
        start = gauss_newton(w, X[N - N % 1000 :])
        return jax.lax.scan(lambda G, X: (G + gauss_newton(w, X), None), start, blocks)[0]

    forms = {
        "prediction": {"": (predict, layers, X)},
        "gradient": {"": (jax.grad(loss), layers, X, T)},
        "hessian_vector": {"": (hessian_vector, layers, direction, X, T)},
        "input_jacobian": {
            " jacrev": (jax.vmap(jax.jacrev(predict, 1), (None, 0)), layers, X),
            " jacfwd": case.sizes[0] <= 2 * case.sizes[-1]
            and (jax.vmap(jax.jacfwd(predict, 1), (None, 0)), layers, X),
        },
        "diagonal": {"": N * W * W < 5e9 and (by_products(lambda h, i: h[i]), w, X, T)},
        "hessian": {
            " hessian": N * W * sum(case.sizes) < room * 5e7 and (jax.hessian(flat_loss), w, X, T),
            " products": (by_products(lambda h, i: h), w, X, T),
        },
        "gauss_newton": {
            "": N * W * case.sizes[-1] < room * 1e8 and (gauss_newton, w, X),
            " in blocks": N > 2000 and (gauss_newton_in_blocks, w, X),
        },
    }[operation]
    return {f"JAX{name}": _compiled(*form) for name, form in forms.items() if form}


def _compiled(function, *arguments):
    function = jax.jit(function)

    def call():
        result = last = function(*arguments)
        while isinstance(last, list | tuple):  # all parts are ready together
            last = last[-1]
        last.block_until_ready()
        return result

    return call
