"""What turns typed columns into the model's inputs: hashing, per-entity tables, scaling and vocabularies."""
