VERSION: 2
SEED: 0
CUDNN_BENCHMARK: False
DATALOADER:
  NUM_WORKERS: 4  # on CUDA; a CPU loads in the training process
