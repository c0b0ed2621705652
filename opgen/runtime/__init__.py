"""All that generated code imports. Nothing here imports the generator."""
