"""The crash test of layer models on B-scans."""
