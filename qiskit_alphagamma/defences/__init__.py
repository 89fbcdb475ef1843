"""What makes a classifier harder to fool: fitted channels and training."""
