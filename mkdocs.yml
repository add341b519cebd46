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
      - A spam filter: mail.md
      - A running service: serving.md
      - Thresholds, audits and drift: decisions.md
      - Several labels: tags.md
      - Evaluating: evaluating.md
      - Explaining: explaining.md
      - Reports: report.md
      - Learning and forgetting: learning.md
      - Export: export.md
      - Large files and clusters: scale.md
  - Reference:
      - Installing: installing.md
      - Command line: cli.md
      - Library: library.md
      - API: api.md
      - Files: files.md
      - Columns: columns.md
      - Text: text.md
      - Tuning: tuning.md
      - Formulas: formulas.md
      - More families: families.md
      - Drop-ins: scikit-learn.md
      - Model file: model-file.md
      - Limits: limits.md
  - The project:
      - Benchmarks: benchmarks.md
      - Architecture: architecture.md
      - Contributing: contributing.md
