from snakemake.utils import min_version

from selective_labels.errors import InputError
from selective_labels.pipeline.config import Config

min_version("9.12")


configfile: "config.yaml"


report: "workflow/report/workflow.rst"


try:
    settings = Config.checked(config)
except InputError as error:
    sys.exit(f"The config is not valid, so no job was started.\n{error}")


include: "workflow/rules/common.smk"
include: "workflow/rules/curves.smk"
include: "workflow/rules/sweeps.smk"
include: "workflow/rules/beyond.smk"
include: "workflow/rules/decisions.smk"
include: "workflow/rules/training.smk"
include: "workflow/rules/umpires.smk"
include: "workflow/rules/mammograms.smk"
include: "workflow/rules/logs.smk"
include: "workflow/rules/offsets.smk"
include: "workflow/rules/coverage.smk"


rule all:
    default_target: True
    input:
        default_results,
        "results/provenance.json",
