"""Record the config and versions."""

import json

from selective_labels.folders import write_text
from selective_labels.pipeline.provenance import record

provenance = record(snakemake.params.config, snakemake.input)
write_text(json.dumps(provenance, indent=2, ensure_ascii=False), snakemake.output[0])
