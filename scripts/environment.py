"""Record the versions that the jobs run with."""

import json

from selective_labels.folders import write_text
from selective_labels.pipeline.provenance import environment

write_text(json.dumps(environment(), indent=2), snakemake.output[0])
