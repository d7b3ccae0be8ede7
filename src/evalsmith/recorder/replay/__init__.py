"""Replay: a loopback proxy answers from stored replies whatever the model was asked before."""
