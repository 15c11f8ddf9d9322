site_name: rparity
use_directory_urls: false
hooks: [docs/site_pages.py]
exclude_docs: |
  *.py
  __pycache__/
theme:
  name: material
  font: false
extra_css: [site.css]
markdown_extensions:
  - attr_list
  - md_in_html
  - pymdownx.superfences
  - pymdownx.escapeall
  - toc: {toc_depth: 3}
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - index.md
  - 中文: README.zh.md
  - Start: [install.md, inputs.md, files.md, formulas.md, regression.md, models.md]
  - Evaluate a model:
      [evaluate.md, roc.md, calibration.md, decision-curves.md, reclassification.md, evaluate-command.md]
  - Survival: [survival-curves.md, survival-validation.md, time-dependent-roc.md, choosing-an-estimator.md]
  - Plan or pool studies: [sample-size.md, pooling.md]
  - Correct for optimism: [internal-validation.md, optimism.md]
  - Update a model: [updating.md, dynamic-models.md]
  - Migrate from R: [migration.md, projects.md, patients.md, ci.md, r-to-python.md, deviations.md, why-python-and-r-differ.md]
  - Check rparity: [conformance.md, fuzzing.md, coverage.md, benchmarks.md]
  - Look up: [r.md, formats.md, contributing.md]
