"""A detector for Frigate's `zmq` plugin."""
