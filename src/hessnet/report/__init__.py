"""The HTML report of a fit, and its plots."""

from hessnet.report import plots as plots
