site_name: selective-labels
theme: {name: readthedocs, highlightjs: false}
use_directory_urls: false
exclude_docs: "*.py"
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - index.md
  - Tutorials: [tutorials/researcher.md, tutorials/lender.md, tutorials/actuary.md]
  - Tasks:
      - tasks/evaluate.md
      - tasks/extract.md
      - tasks/live.md
      - tasks/rules.md
      - tasks/decisions.md
      - tasks/money.md
      - tasks/metrics.md
      - tasks/training.md
      - tasks/offsets.md
      - tasks/tariffs.md
      - tasks/scorecards.md
      - tasks/checking.md
      - tasks/comparing.md
      - tasks/own-study.md
      - tasks/real-logs.md
      - tasks/cluster.md
  - Methods:
      - methods/glossary.md
      - methods/contraction.md
      - methods/selection-model.md
      - methods/policies.md
      - methods/open-cases.md
      - methods/correction.md
  - Evidence:
      - evidence/paper.md
      - evidence/worlds.md
      - evidence/real.md
      - evidence/promises.md
      - evidence/training-study.md
      - evidence/offset-experiments.md
      - evidence/speed.md
  - Reference: [reference/api.md, reference/config.md, reference/files.md]
