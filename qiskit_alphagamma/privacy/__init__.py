"""The ε, α and γ of a classifier."""
