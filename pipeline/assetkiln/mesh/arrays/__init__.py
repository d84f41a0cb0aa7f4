"""Array work that knows nothing of models: blocks, batches, and meshoptimizer."""
