"""The compiled searches, each written once against `uttt_env.kernels.game`. Nothing is checked."""
