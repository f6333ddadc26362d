"""One example's passes, written out as arithmetic that a reader can follow by hand."""
