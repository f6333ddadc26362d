"""The report's plots. Each draws on `ax`, or on a new pyplot figure, and returns the axis.

Those that take `X` and `y` show these rows, which should be test rows. Without them they show the
training rows as they were predicted while held out, which only a freshly fitted model remembers.
"""

from hessnet.report.class_plots import confusion, reliability
from hessnet.report.fit_plots import relevance, training
from hessnet.report.number_plots import calibration, predictions, residuals
from hessnet.report.responses import response

__all__ = [
    "calibration",
    "confusion",
    "predictions",
    "relevance",
    "reliability",
    "residuals",
    "response",
    "training",
]
