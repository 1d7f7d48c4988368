# The manual and the API reference: pip install ".[docs]" && mkdocs serve
site_name: pplearn
docs_dir: . # so that links between the README, docs/ and datasets/ work here and in the repository
site_dir: site
strict: true
exclude_docs: |
  /*
  !/README.md
  !/CHANGELOG.md
  !/docs/
  !/datasets/
  !/examples/
  !/assets/
  !/search/
  *.pyc
not_in_nav: |
  /docs/games/
  /datasets/*/
validation:
  links:
    anchors: warn
  nav:
    omitted_files: warn

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]

markdown_extensions:
  - tables
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - same-dir
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: google
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_root_heading: true
            show_source: false

nav:
  - README.md
  - Tutorials:
      - docs/tutorial.md
      - docs/own-log.md
      - docs/field.md
  - How to:
      - docs/games.md
      - docs/several-moves.md
      - docs/mechanisms.md
      - docs/continuous.md
      - docs/environments.md
      - docs/episodic.md
      - docs/datasets.md
      - docs/import.md
      - docs/offers.md
      - docs/evaluation.md
      - docs/next-log.md
      - docs/reports.md
      - docs/benchmark.md
      - docs/online.md
      - docs/integrations.md
  - Explanations:
      - docs/learner.md
      - docs/certificate.md
      - docs/general-sum.md
      - docs/tree-learning.md
      - docs/field-method.md
      - docs/mechanisms-method.md
      - docs/solving-method.md
      - docs/continuous-method.md
      - docs/online-method.md
      - docs/features.md
      - docs/pmd.md
      - docs/benchmark-method.md
      - docs/paper.md
      - docs/architecture.md
  - Reference:
      - docs/glossary.md
      - docs/reference/ppenvs.md
      - docs/reference/pplearn.md
      - docs/import-reference.md
      - docs/formats.md
      - docs/catalogue.md
      - datasets/README.md
      - CHANGELOG.md
  - Results:
      - docs/speed.md
      - docs/results/scaling.md
      - docs/results/learner.md
      - docs/results/certificate.md
      - docs/results/profit.md
      - docs/results/several-moves.md
      - docs/results/field.md
      - docs/results/baselines.md
      - docs/results/features.md
      - docs/results/online.md
      - docs/results/data.md
