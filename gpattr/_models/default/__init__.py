"""The fit that a model makes when it is given no kernel. docs/maths.md describes the method."""
