"""Loading and running ONNX networks; the shipped weights."""
