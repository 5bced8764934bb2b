"""Record the versions that the jobs run with."""

import json

from selective_labels.files.staging import write_text
from selective_labels.studies.environment import environment

write_text(json.dumps(environment(), indent=2), snakemake.output[0])
