"""Training. To follow self-play, read `zero/settings.py`, `api.py` and then `zero/train.py`."""
