"""Write any study's tables and figure."""

from selective_labels.experiments.results import summarise

summarise(**snakemake.params.summary)
