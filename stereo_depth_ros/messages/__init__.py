"""What each output topic carries."""
