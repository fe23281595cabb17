# `make docs` builds the manual into build/site. Any warning is an error.
site_name: halide_c
site_dir: build/site
strict: true
use_directory_urls: false

theme:
  name: mkdocs
  highlightjs: false
extra_css: [site.css]

markdown_extensions:
  - pymdownx.highlight: { noclasses: true }
  - pymdownx.superfences

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home: index.md
  - Results: results.md
  - Guide:
      - guide/installing.md
      - guide/first-steps.md
      - guide/time-loops.md
      - guide/slow.md
      - guide/from-numpy.md
      - guide/jupyter.md
      - guide/pytorch.md
      - guide/dask.md
      - guide/testing.md
  - Reference:
      - reference/numpy-functions.md
      - reference/ndimage.md
      - Funcs:
          - reference/language.md
          - reference/autoscheduling.md
          - reference/scheduling.md
          - reference/sampling.md
          - reference/gradients.md
          - reference/extern.md
          - reference/runtime.md
      - GPUs:
          - reference/cuda.md
          - reference/gpu.md
      - Shipping:
          - reference/saving.md
          - reference/ahead-of-time.md
          - reference/generators.md
      - reference/differences.md
      - reference/limits.md
      - reference/environment.md
      - reference/glossary.md
      - reference/api.md
  - Internals:
      - internals/architecture.md
      - internals/scheduler.md
      - internals/front-ends.md
      - internals/drivers.md
      - internals/file-format.md
      - internals/reliability.md
      - internals/building.md
