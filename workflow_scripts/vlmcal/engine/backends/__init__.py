"""The ways to run a model. Each folder declares what it can do, and holds its runner."""
