"""Trainers. Lightning needs nothing here: it uses `sampler.set_epoch` and `state_dict`."""
