"""Taking a trained model elsewhere: to ONNX, or to the Hub."""
