from importlib.util import find_spec
from pathlib import Path

from snakemake.utils import min_version

min_version("9.12")

# As a module, it leaves the lock and the provenance to the outer workflow.
IS_MAIN = workflow.modifier.base_snakefile is None


configfile: "config.yaml" if IS_MAIN else workflow.source_path("config.yaml")


report: "workflow/report/workflow.rst"


include: "workflow/rules/software.smk"


# For `--sdm conda`, where Snakemake is installed without the library.
if not find_spec("selective_labels"):

    conda: for_injection(Path(workflow.snakefile).parent / "envs/environment.yaml")


include: "workflow/rules/common.smk"


rule all:
    input:
        TARGETS.only or TARGETS.default,
        [PROVENANCE] if IS_MAIN and not TARGETS.only else [],


include: "workflow/rules/curves.smk"
include: "workflow/rules/studies.smk"
include: "workflow/rules/files.smk"
include: "workflow/rules/records.smk"


for target, results in TARGETS.by_rule.items():
    if not is_taken(target):

        rule:
            name:
                target
            input:
                results,


if IS_MAIN:

    onstart:
        begin_run()

    onsuccess:
        end_run()

    onerror:
        end_run()
