"""Machine code for a pass over rows, made from the same lines that run on NumPy.

NumPy takes the interpreter's lock for every operation, so on small layers a second core gains
nothing. Here a pass is run once on symbols (`symbols`), its steps are fused (`schedule`), and
each loop becomes a call (`calls`) of a kernel (`kernels`, `vectors`) that LLVM has compiled
(`machine`). A `program` makes those calls without the lock.
No formula of a network lives in this folder.
"""
