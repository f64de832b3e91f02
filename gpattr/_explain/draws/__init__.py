"""Whole functions drawn from a component's posterior, to which any rule can be applied."""
