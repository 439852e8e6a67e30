site_name: commgscan
site_description: A toolkit for research on emergent communication
strict: true
use_directory_urls: false
hooks: [docs/site_files.py]
watch: [README.md, CHANGELOG.md, CONTRIBUTING.md]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home: README.md
  - Tutorials:
      - First steps: docs/tutorial.md
      - A game of your own: docs/own-game.md
      - A loss of your own: docs/own-loss.md
  - Guides:
      - Games and data: docs/games.md
      - Dialogue: docs/dialogue.md
      - Evaluation and reports: docs/evaluation.md
      - Studies: docs/studies.md
      - Searching for settings: docs/search.md
      - Extending: docs/extending.md
      - Building on RLlib: docs/rllib.md
      - Clusters and faults: docs/cluster.md
  - Results:
      - The grid and the paper: docs/results.md
      - Other games, dialogues and worlds: docs/game-results.md
      - The challenge: docs/challenge.md
      - Performance: docs/performance.md
      - What was tuned: docs/tuning.md
  - Reference:
      - Settings: docs/settings.md
      - Python API: docs/api.md
      - Methods: docs/methods.md
      - The grid: docs/environment.md
      - Metrics: docs/metrics.md
      - Stored formats: docs/formats.md
      - Glossary: docs/glossary.md
  - Project:
      - Contributing: CONTRIBUTING.md
      - Architecture: docs/architecture.md
      - Changelog: CHANGELOG.md

theme:
  name: material
  font: false # Or every page would fetch fonts from elsewhere.
  features: [navigation.sections, navigation.footer, content.code.copy, search.highlight]

extra_css: [docs/site.css]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

markdown_extensions:
  - pymdownx.escapeall
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      # The anchors that a forge gives the same files.
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } }
