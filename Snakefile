from snakemake.utils import min_version

from selective_labels.core.errors import InputError
from selective_labels.studies.config import Config
from selective_labels.studies.plans import notes, plans
from selective_labels.studies.plans import Targets
from selective_labels.studies.workers import NOTE

min_version("9.12")


configfile: "config.yaml"


report: "workflow/report/workflow.rst"


try:
    settings = Config.checked(config)
    PLANS = plans(settings)
    TARGETS = Targets.of(settings, PLANS)
except InputError as error:
    sys.exit(f"The config is not valid, so no job was started.\n{error}")

for note in notes(settings, PLANS):
    logger.warning(NOTE + note)


include: "workflow/rules/common.smk"
include: "workflow/rules/curves.smk"
include: "workflow/rules/studies.smk"
include: "workflow/rules/files.smk"


# With a limit on jobs a second, Snakemake polls every input once a second more often for each job
# that has ended, until that fills a core. Its default limit, of 100, never binds here.
onstart:
    if getattr(workflow.scheduler.job_rate_limiter, "max_jobs", None) == 100:
        workflow.scheduler.job_rate_limiter = None


rule all:
    default_target: True
    input:
        TARGETS.only or [*TARGETS.default, "results/provenance.json"],


for target, results in TARGETS.by_rule.items():

    rule:
        name:
            target
        input:
            results,
