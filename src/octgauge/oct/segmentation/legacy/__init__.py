"""Layer models in the format of octgauge 0.1.0 (`decoder: posterior`). They give no lesions."""
