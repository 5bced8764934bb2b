"""Record the config and versions."""

import json

from selective_labels.pipeline.provenance import record
from selective_labels.tables.writing import write_text

provenance = record(snakemake.params.config, snakemake.input)
write_text(json.dumps(provenance, indent=2, ensure_ascii=False), snakemake.output[0])
