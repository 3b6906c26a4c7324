"""Training. To follow self-play, read `zero/settings.py`, and then `zero/train.py`."""
