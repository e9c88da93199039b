"""What `evaluate` and `crashtest` share: scan selection, model validation, scoring and means by case."""
