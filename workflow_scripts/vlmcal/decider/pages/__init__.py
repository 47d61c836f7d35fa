"""The pages of a served decider, and the style and sign-in that all of vlmcal's pages share."""
