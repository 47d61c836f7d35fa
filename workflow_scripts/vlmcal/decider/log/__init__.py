"""The record of a served decider's decisions, and of what people said about its photos."""
