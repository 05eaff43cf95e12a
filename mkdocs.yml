site_name: whenwise
site_description: Finds when things happen in biomedical data.
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false  # it would load from the network
nav:
  - Start: index.md
  - Sleep:
      - From recordings to nights: sleep.md
      - Method: sleep-method.md
  - Behaviour:
      - From poses to bouts: behavior.md
      - Method: behavior-method.md
  - Survival:
      - From a cohort to risks: survival.md
      - Method: survival-method.md
  - Whole studies: studies.md
  - Reference: reference.md
  - Benchmarks: benchmarks.md
  - Architecture: architecture.md
markdown_extensions:
  - tables
  - toc:
      toc_depth: 3
validation:
  anchors: warn
