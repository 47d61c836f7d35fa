"""A deposit: one study's results as an RO-Crate, from which they can be computed again."""
