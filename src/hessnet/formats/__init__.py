"""Files and other libraries: tables, the model file, networks trained elsewhere."""
