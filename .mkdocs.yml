site_name: vsa
site_description: Vector Symbolic Architectures on NumPy, Torch, JAX and CuPy
site_dir: build/site
strict: true

nav:
  - index.md
  - models.md
  - backends.md
  - transform.md
  - memory.md
  - decoding.md
  - factoring.md
  - encoders.md
  - structures.md
  - classifier.md
  - networks.md
  - multilabel.md
  - multilabel-results.md
  - csps.md
  - torchhd.md
  - scale.md
  - questions.md
  - plugins.md
  - extending.md
  - performance.md
  - benchmarks.md
  - formats.md
  - formats-multilabel.md
  - reference.md
  - architecture.md
  - changelog.md

validation:
  anchors: warn
  omitted_files: warn

theme:
  name: material
  font: false
  features: [content.code.copy, toc.integrate]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            # An encoder gets its constructor at run time. tests/test_docstrings.py checks the names.
            docstring_options: {warn_unknown_params: false}
            docstring_section_style: list
            heading_level: 3
            inherited_members: true
            members_order: source
            filters: ["!^_", "^__(call|getitem)__$"]
            show_bases: false
            show_root_heading: true
            show_source: false
