"""Held-out evaluation for the population, corrected for how labels were picked."""
