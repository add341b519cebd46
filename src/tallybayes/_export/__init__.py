"""Write a model as ONNX or SQL: its terms are described once, as formulas, which each target translates."""
