"""From a user's columns to one prepared `DecisionLog`, and that log as a score ranks it."""
