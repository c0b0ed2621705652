"""Runs the ops of generated packages. Calling an op never imports the generator."""
