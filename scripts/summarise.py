"""Write any study's tables and figure."""

from selective_labels.studies.experiments.results import summarise

summarise(**snakemake.params.summary)
