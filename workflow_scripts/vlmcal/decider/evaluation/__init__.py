"""Score deciders on newly labelled photos, and compare them."""
