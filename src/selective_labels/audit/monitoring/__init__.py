"""Does it still hold? A score's record by period, and the checks made of that."""
