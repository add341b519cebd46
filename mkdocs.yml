site_name: tallybayes
site_dir: build/site
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
hooks:
  - docs/hooks.py
exclude_docs: |
  *.py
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
  - Guide:
      - guide/first-model.md
      - guide/text.md
      - guide/deciding.md
      - guide/tags.md
      - guide/upkeep.md
      - guide/deploying.md
      - guide/mail.md
      - guide/month.md
      - guide/textbook.md
  - Reference:
      - reference/installing.md
      - reference/commands.md
      - reference/command-line.md
      - reference/library.md
      - reference/api.md
      - reference/scikit-learn.md
      - reference/limits.md
      - reference/files.md
      - reference/mail.md
      - reference/columns.md
      - reference/text.md
      - reference/encoders.md
      - reference/families.md
      - reference/tuning.md
      - reference/tags.md
      - reference/learning.md
      - reference/evaluation.md
      - reference/decisions.md
      - reference/explanations.md
      - reference/report.md
      - reference/audits.md
      - reference/drift.md
      - reference/sampling.md
      - reference/server.md
      - reference/scale.md
      - reference/export.md
  - Internals:
      - internals/architecture.md
      - internals/contributing.md
      - internals/adding-a-family.md
      - internals/tuning.md
      - internals/model-file.md
      - internals/lesson-store.md
  - The project:
      - benchmarks.md
      - changelog.md
