"""How a target is distributed around a network's outputs. Each file is named for its `output`."""

from importlib import import_module
from pkgutil import iter_modules

from hessnet.network.likelihoods.base import Likelihood

LIKELIHOODS: dict[str, Likelihood] = {
    file.name: import_module(f"{__name__}.{file.name}").LIKELIHOOD
    for file in iter_modules(__path__)
    if file.name != "base"
}
