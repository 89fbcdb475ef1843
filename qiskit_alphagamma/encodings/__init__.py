"""How features become states, and how gradients get back."""
