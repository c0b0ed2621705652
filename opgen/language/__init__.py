"""The language of kernel files: decorators, symbols, operands, dtypes and shapes."""
