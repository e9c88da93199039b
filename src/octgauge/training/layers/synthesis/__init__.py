"""Training samples: real B-scans that are reshaped, given synthetic disease and imaged by another device."""
