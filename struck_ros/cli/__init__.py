"""The `struck` command."""
