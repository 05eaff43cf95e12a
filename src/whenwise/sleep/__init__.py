"""Sleep from wrist accelerometers: onset, wake-up and sleep measures for each night."""
