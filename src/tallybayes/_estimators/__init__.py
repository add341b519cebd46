"""The scikit-learn faces of the model. They hold no statistics of their own."""
