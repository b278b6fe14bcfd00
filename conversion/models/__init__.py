"""Running any ONNX stain or segmenter over sections of any size, with no seams."""
