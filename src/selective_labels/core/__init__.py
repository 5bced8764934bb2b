"""What every product shares: errors, notes, options, folds, and the look of a page."""
