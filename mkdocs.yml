site_name: tallybayes
site_dir: build/site
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
hooks:
  - docs/hooks.py
exclude_docs: |
  hooks.py
  __pycache__/
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn
markdown_extensions:
  - toc:
      permalink: true
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            inherited_members: true
            filters: ["!^_", "!_$"]  # a class's Attributes already list the fitted ones
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            heading_level: 3
nav:
  - Home: index.md
  - Jobs:
      - A spam filter: reference/mail.md
      - A running service: reference/server.md
      - Thresholds, audits and drift: reference/decisions.md
      - Several labels: reference/tags.md
      - Evaluating: reference/evaluating.md
      - Explaining: reference/explaining.md
      - Reports: reference/report.md
      - Learning and forgetting: reference/learning.md
      - Export: reference/export.md
      - Large files and clusters: reference/scale.md
  - Reference:
      - Installing: reference/installing.md
      - Command line: reference/command-line.md
      - Library: reference/library.md
      - API: reference/api.md
      - Files: reference/files.md
      - Columns: reference/columns.md
      - Text: reference/text.md
      - Tuning: reference/tuning.md
      - Formulas: reference/formulas.md
      - More families: reference/families.md
      - Drop-ins: reference/scikit-learn.md
      - Model file: internals/model-file.md
      - Limits: reference/limits.md
  - The project:
      - Benchmarks: benchmarks.md
      - Architecture: internals/architecture.md
      - Contributing: internals/contributing.md

      - Lesson store: internals/lesson-store.md
