"""Training on an NVIDIA GPU, with the same C and the same bits."""
