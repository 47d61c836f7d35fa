"""From labelled photos to a local decider that knows when to abstain."""
