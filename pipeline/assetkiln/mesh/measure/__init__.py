"""The figures of a model, before and after."""
