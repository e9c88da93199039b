"""The training loop, optimizer and ONNX export that every recipe shares."""
