site_name: textprior
strict: true
use_directory_urls: false
exclude_docs: |
  *.py
  __pycache__/
hooks: [docs/generate.py]

validation:
  absolute_links: warn
  anchors: warn
  unrecognized_links: warn

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]

markdown_extensions:
  - pymdownx.superfences
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            filters: ["!^_", "!^copy$"]
            inherited_members: true
            show_bases: false
            show_root_heading: true
            show_signature: false
            show_source: false

nav:
  - Home: index.md
  - Guides:
      - guides/routing.md
      - guides/taxonomy.md
      - guides/no-labels.md
      - guides/tagging.md
      - guides/numbers.md
      - guides/shipping.md
      - guides/large-tables.md
      - guides/coming-from.md
  - Reference:
      - reference/commands.md
      - reference/training.md
      - reference/results.md
      - reference/python.md
      - reference/api.md
      - reference/inputs.md
      - reference/model-file.md
      - reference/server.md
  - Methods and measurements:
      - methods/models.md
      - methods/auto.md
      - methods/high.md
      - methods/routing.md
      - methods/novelty.md
      - methods/trees.md
      - methods/classes.md
      - methods/tagging.md
      - methods/values.md
      - methods/metadata.md
      - methods/linear.md
      - methods/bilstm.md
      - methods/transformer.md
      - methods/solver.md
      - methods/papers.md
      - methods/speed.md
      - methods/scale.md
  - development.md
  - CHANGELOG.md
