"""What most jobs need, loaded once in the process from which they are all forked."""

import gc
from importlib import import_module

gc.disable()
for module in (
    "filelock",
    "fontTools.subset",
    "matplotlib.backends.backend_agg",
    "matplotlib.backends.backend_pdf",
    "selective_labels.studies.experiments.replicate",
    "selective_labels.studies.experiments.results",
    "selective_labels.studies.workers",
    "selective_labels.training.logistic",
    "sklearn.ensemble",
    "sklearn.linear_model",
    "sklearn.pipeline",
    "snakemake.cli",  # a new process loads its parent's main script
    "tabmat",
):
    import_module(module)
gc.freeze()  # a collection would copy every page that the forks share
gc.set_threshold(100_000)  # a figure is many small objects, and few of them are garbage
gc.enable()
