"""Formulas as expression graphs: recorded, checked, differentiated, evaluated and printed."""
