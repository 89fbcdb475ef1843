"""The optimisation problems behind a channel: arrays in, arrays out."""
