"""The bundle format and the ONNX Runtime session."""
