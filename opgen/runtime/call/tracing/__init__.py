"""Traces composites, differentiates their traces, and replays them on any back end."""
