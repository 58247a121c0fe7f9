site_name: flawmap
theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
use_directory_urls: false
exclude_docs: "*.py"
validation:
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options: {show_source: false, show_root_heading: true, heading_level: 3}
markdown_extensions: [tables, pymdownx.superfences, toc]
nav:
  - index.md
  - first-hour.md
  - recipes.md
  - teaching.md
  - report.md
  - line.md
  - station.md
  - evaluation.md
  - many-machines.md
  - lowrank.md
  - methods.md
  - paper.md
  - benchmarks.md
  - formats.md
  - api.md
  - troubleshooting.md
  - architecture.md
