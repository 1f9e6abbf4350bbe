"""What each method asks of one training step."""
