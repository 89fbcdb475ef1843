"""The types of noise channel, each a stage and an error for Aer."""
