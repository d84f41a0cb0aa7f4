"""The top floor: asset steps, Luigi tasks and the command line."""
