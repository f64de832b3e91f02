"""Integrated Gradients: the gradient's mean along a straight path, times the step."""
