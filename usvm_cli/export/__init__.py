"""Writing a model in the formats of other programs: ONNX, and LIBSVM's."""
