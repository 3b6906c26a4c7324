"""Users' torch, ONNX and Stable-Baselines3 models, and their own Python code, as agents."""
