"""The mutation test of `opgen verify`. docs/verify.md has its method and its figure."""
