"""The selection model: leniency as an instrument for the outcomes of rejected cases."""
