site_name: srmvec
site_description: Evidential clustering of multi-view data

theme:
  name: material
  font: false # so that the site fetches nothing from elsewhere
  features: [content.code.copy, navigation.sections, navigation.footer]

nav:
  - Home: index.md
  - Tutorials: [tumours.md, cells.md, tissue.md, topics.md]
  - How to:
      - results.md
      - options.md
      - input.md
      - scaling.md
      - batches.md
      - describing.md
      - editing.md
      - plots.md
      - cli.md
      - saved-results.md
      - distributed.md
  - The method: [method.md, benchmarks.md, paper.md, paper-experiments.md]
  - Reference: [limits.md, glossary.md, reference.md, contributing.md]

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true }

hooks: [scripts/site_home.py]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_section_style: list
            extensions: [scripts/site_reference.py]
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            separate_signature: true
            show_root_heading: true
            show_source: false
