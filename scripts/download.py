"""Download one published file."""

from selective_labels.studies.experiments.sources import BY_PATH

BY_PATH[snakemake.output[0]].download(snakemake.params.mirror)
