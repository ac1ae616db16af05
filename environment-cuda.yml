# Detectron2 and PyTorch for an NVIDIA GPU on Linux: `make env ENVIRONMENT=environment-cuda.yml`.
name: skinseg-cuda
channels:
  - conda-forge
dependencies:
  - python>=3.11
  - detectron2=0.6=cuda129*
  - pytorch=*=cuda*
  - torchvision=*=cuda*
  - nodejs>=20  # builds the page of `skinseg export`
  - pip
