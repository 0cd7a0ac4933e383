site_name: fourierscat
site_description: Scattering features and classifiers for sound and sensor signals
use_directory_urls: false # so that the built site also opens from disk
hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  __pycache__/
watch: [README.md, CHANGELOG.md, data/README.md, fourierscat]

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]

nav:
  - Home: index.md
  - Walks:
      - Features for a folder: features.md
      - A bird survey: surveys.md
      - The paper's benchmark: birds.md
      - From a machine's log to C: sensors.md
      - EEG or seismic data: signals.md
      - A study of invariants: invariants.md
  - Guides:
      - Parameters: parameters.md
      - Models: models.md
      - Joint scattering: joint.md
      - Stability: stability.md
      - Clusters and GPUs: clusters.md
      - Migrating: migrating.md
  - Reference:
      - Commands: reference.md
      - Python API: api.md
      - Formats: formats.md
      - Definitions: definitions.md
      - Data: data.md
  - About:
      - Benchmarks: benchmarks.md
      - The paper: paper.md
      - Architecture: architecture.md
      - Changelog: changelog.md

# Under --strict, each of these fails the build.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
not_in_nav: /source/

markdown_extensions:
  - admonition
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3
      # The anchors that a git host gives to headings.
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_section_style: list
            heading_level: 3
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false
