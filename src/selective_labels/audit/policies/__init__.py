"""What can be done with a score: the veto, swap sets, break-even and trials."""
