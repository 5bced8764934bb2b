"""Record the config and versions that made the results."""

import json
from pathlib import Path

from selective_labels.files.staging import write_text
from selective_labels.studies.provenance import record

given = snakemake.input
made_in = json.loads(Path(given.environment).read_bytes())
provenance = record(snakemake.params.config, made_in, given.source, given.results)
write_text(json.dumps(provenance, indent=2, ensure_ascii=False), snakemake.output[0])
