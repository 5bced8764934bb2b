"""Training on all cases: what rejected cases would have done, and models fitted to that."""
