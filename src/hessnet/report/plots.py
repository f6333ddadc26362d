"""The report's plots. Each draws on `ax`, or on a new pyplot figure, and returns the axis.

Those that take `X` and `y` show these rows, which should be test rows. Without them they show the
training rows as they were predicted while held out, which only a freshly fitted model remembers.
"""

from hessnet.report.class_plots import confusion as confusion
from hessnet.report.class_plots import reliability as reliability
from hessnet.report.fit_plots import relevance as relevance
from hessnet.report.fit_plots import training as training
from hessnet.report.number_plots import calibration as calibration
from hessnet.report.number_plots import predictions as predictions
from hessnet.report.number_plots import residuals as residuals
from hessnet.report.responses import response as response
