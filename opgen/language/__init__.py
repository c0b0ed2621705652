"""All that a kernel file imports: the decorators, symbols, dtypes and shapes."""
