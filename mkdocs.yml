# Build with `mkdocs build --strict`, which needs the `docs` extra and no network.
site_name: gpattr
site_description: Exact Integrated Gradients and Shapley values for Gaussian processes, with error bars
site_dir: build/site
# Pages are plain .html files, so that the site can be read from a folder without a server.
use_directory_urls: false

# Paths start at the repository's root: see docs/site/hooks.py.
nav:
  - Home: README.md
  - Start here:
      - The report: docs/report.md
      - Guide: docs/guide.md
      - Worked examples: docs/examples.md
      - The default fit: docs/default-fit.md
      - Checking a model: docs/error-bars.md
  - Explanations:
      - Explaining: docs/explaining.md
      - Shapley values: docs/shapley.md
      - Sensitivity analysis: docs/sensitivity.md
      - Other questions: docs/questions.md
      - Plots and tables: docs/plots.md
  - Models:
      - gpattr's own models: docs/models.md
      - Classes, bounds and gaps: docs/targets.md
      - Kernels and means: docs/kernels.md
      - scikit-learn: docs/scikit-learn.md
      - GPyTorch and BoTorch: docs/gpytorch.md
      - An optimiser's run: docs/optimisers.md
      - Model files: docs/model-files.md
  - Files and large jobs:
      - Command line: docs/command-line.md
      - Dask and clusters: docs/dask.md
      - GPU: docs/gpu.md
      - Performance: docs/performance.md
  - API reference:
      - gpattr: docs/reference/gpattr.md
      - gpattr.kernels: docs/reference/kernels.md
      - gpattr.plot: docs/reference/plot.md
      - gpattr.dask: docs/reference/dask.md
  - Background:
      - Maths: docs/maths.md
      - The paper's experiments: docs/paper.md
      - Architecture: docs/architecture.md
      - Changelog: CHANGELOG.md

hooks: [docs/site/hooks.py]
exclude_docs: |
  /site/*.py
  __pycache__/
watch: [README.md, CHANGELOG.md, gpattr]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false # It would be fetched from the network. Pygments colours the code instead.
extra_css: [docs/site/style.css]

markdown_extensions:
  - pymdownx.highlight:
      noclasses: true
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            # Read the source and import nothing, so neither the C core nor torch is needed.
            allow_inspection: false
            # A module shows the names in its __all__, and a class those without a leading underscore.
            filters: ["!^_", "^__call__$"]
            inherited_members: true
            extensions: [docs/site/docstrings.py]
            merge_init_into_class: true
            separate_signature: true
            line_length: 90
            show_bases: false
            show_root_toc_entry: false
            show_source: false
