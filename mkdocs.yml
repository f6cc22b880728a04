site_name: qlearn_c
site_description: Tabular Q-learning in C, driven from Python
use_directory_urls: false # so that the pages also open from a folder
strict: true
exclude_docs: tools/
extra_css: [style.css]
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]

markdown_extensions:
  - tables
  - pymdownx.highlight
  - pymdownx.superfences
  - pymdownx.arithmatex: { generic: true }
  - docs.tools.equations:Equations # `python -m zensical` puts this folder on the path
  - toc: { permalink: true, toc_depth: 3 }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            extensions: [docs/tools/docstrings.py]
            docstring_section_style: list
            docstring_options: { warn_missing_types: false, warn_unknown_params: false }
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            line_length: 80
            show_attribute_values: false
            show_bases: false
            show_labels: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false

nav:
  - index.md
  - install.md
  - start.md
  - Guides:
      - guides/article.md
      - guides/taxi-and-blackjack.md
      - guides/cartpole.md
      - guides/simulator.md
      - guides/deploy.md
      - guides/log.md
      - guides/game.md
      - guides/board-game.md
      - guides/study.md
      - guides/settings.md
  - Problems:
      - problems.md
      - logs.md
      - simulators.md
      - tiles.md
      - sparse.md
      - games.md
      - pettingzoo.md
  - Learning:
      - algorithms.md
      - training.md
      - prediction.md
      - rules.md
      - agent.md
      - exact.md
      - comparing.md
      - export.md
      - studies.md
      - long-jobs.md
      - gpu.md
      - cli.md
  - API:
      - api/learning.md
      - api/settings.md
      - api/agent.md
      - api/problems.md
      - api/exact.md
      - api/comparing.md
      - api/studies.md
      - api/plots.md
      - api/article.md
  - About:
      - article.md
      - book.md
      - performance.md
      - formats.md
      - code.md
