"""`check` and `demo`: from input files to one record per scan, and on to the output directory."""
