"""Tools that test, time and precompile generated ops: `opgen verify`, `bench` and `compile`."""
