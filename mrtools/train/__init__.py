"""Training: the corpus as numbers, batches, what each kind of model learns, and the one loop."""
