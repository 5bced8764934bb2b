# A conda alternative to `make install`. From the folder above this one:
#   conda env create -f envs/environment.yaml && conda activate selective-labels && pip install .
name: selective-labels
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
