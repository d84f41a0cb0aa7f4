"""Decides what is stale, cooks it in worker processes and publishes the results."""
