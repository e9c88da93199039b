"""Optional outputs, selected with `--export`."""
