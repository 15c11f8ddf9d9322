# Zensical reads this file. docs/build.py fills build/manual from docs/.
site_name: rparity
docs_dir: build/manual
use_directory_urls: false
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            extensions: [docs/api_extension.py]
            docstring_style: google
            docstring_options: {returns_multiple_items: false, returns_named_value: false}
            docstring_section_style: list
            filters: public
            inherited_members: true
            members_order: [__all__, source]
            group_by_category: false
            summary: {functions: true, classes: true}
            show_root_toc_entry: false
            show_source: false
            show_bases: false
            show_labels: false
            separate_signature: true
            show_signature_annotations: true
            line_length: 100
theme:
  font: false
  features: [content.code.copy, navigation.footer, navigation.top, search.highlight]
extra_css: [site.css]
markdown_extensions:
  - attr_list
  - md_in_html
  - pymdownx.highlight
  - pymdownx.superfences
  - pymdownx.escapeall
  - toc: {toc_depth: 3}
validation:
  invalid_links: true
  invalid_link_anchors: true
nav:
  - index.md
  - 中文: README.zh.md
  - Start: [tutorial.md, install.md, gallery.md, inputs.md, files.md]
  - Develop a model: [formulas.md, regression.md, selection.md, lasso.md, effects.md, nomograms.md, tables.md, models.md]
  - Missing values: [imputation.md, after-imputation.md]
  - Evaluate a model:
      [evaluate.md, roc.md, calibration.md, decision-curves.md, reclassification.md, evaluate-command.md]
  - Survival:
      [survival-curves.md, cox.md, survival-validation.md, competing-risks.md, time-dependent-roc.md, choosing-an-estimator.md]
  - Plan or pool studies: [sample-size.md, pooling.md]
  - Correct for optimism: [internal-validation.md, optimism.md, bootstrap.md]
  - Update a model: [updating.md, dynamic-models.md]
  - Migrate from R: [shadow.md, migration.md, projects.md, patients.md, ci.md, r-to-python.md, deviations.md, why-python-and-r-differ.md]
  - Check rparity: [conformance.md, cases.md, fuzzing.md, coverage.md, benchmarks.md]
  - Look up: [r.md, formats.md, contributing.md]
  - API reference:
      - api/core.md
      - api/io.md
      - api/regression.md
      - api/explanation.md
      - api/discrimination.md
      - api/survival.md
      - api/pooling.md
      - api/imputation.md
      - api/models.md
      - api/reclassification.md
      - api/time_dependent.md
      - api/planning.md
      - api/evaluation.md
      - api/selection.md
      - api/lasso.md
      - api/validation.md
      - api/updating.md
      - api/nomograms.md
      - api/tables.md
