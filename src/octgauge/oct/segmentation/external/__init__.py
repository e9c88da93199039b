"""Adapters that turn a user's function or ONNX file into a segmenter."""
