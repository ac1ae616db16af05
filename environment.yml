# Detectron2 and PyTorch for the CPU. `make env` builds this, then adds the rest of pyproject.toml with pip.
name: skinseg
channels:
  - conda-forge
dependencies:
  - python=3.12
  - detectron2=0.6=cpu*
  - pytorch=2.10
  - torchvision
  - nodejs>=20  # builds the page of `skinseg export`
  - pip
