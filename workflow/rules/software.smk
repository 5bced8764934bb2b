from pathlib import Path

import yaml


def for_injection(file):
    """Snakemake chooses the Python, and installs from a copy, where a relative path would fail."""
    listed = yaml.safe_load(file.read_bytes())
    _python, *packages, more = listed["dependencies"]
    *libraries, ours = more["pip"]
    ours = (file.parent / ours.removeprefix("--editable ")).resolve().as_uri()
    listed["dependencies"] = [*packages, {"pip": [*libraries, ours]}]
    (copy := Path(".snakemake/environment.yaml").resolve()).parent.mkdir(exist_ok=True)
    copy.write_text(yaml.safe_dump(listed))
    return str(copy)
