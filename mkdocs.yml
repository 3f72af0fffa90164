site_name: fastload
site_dir: build/site
theme: readthedocs
exclude_docs: "*.py"
validation:
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_source: false
            merge_init_into_class: true
            docstring_options:
              warnings: false
nav:
  - index.md
  - Guides:
      - dataloader.md
      - deferral.md
      - torchvision.md
      - open-files.md
      - segmentation.md
      - detection.md
      - recipes.md
      - distributed.md
      - trainers.md
      - bad-data.md
  - Reference:
      - loader.md
      - sources.md
      - formats.md
      - transforms.md
      - api.md
      - performance.md
      - architecture.md
