"""Records formulas as expression graphs, and checks, differentiates, evaluates and prints them."""
