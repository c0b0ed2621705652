"""Checks of generated ops: `opgen verify`, and a PTX emulator for machines with no GPU."""
