# A conda alternative to `make install`:
#   conda env create -f envs/environment.yaml && conda activate selective-labels
name: selective-labels
channels:
  - conda-forge
dependencies:
  - python=3.11
  - matplotlib-base>=3.9
  - numpy>=2.1.3
  - pandas>=2.3.3
  - scikit-learn>=1.6
  - scipy>=1.14.1
  - pip
  - pip:
      - --editable ..   # this project, which brings Snakemake and the rest from PyPI
