"""Turns a checked call into a job, and cuts the job into stages for a device to launch."""
