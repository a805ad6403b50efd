"""The tracking loop and the table of targets, which the library, commands and node all use."""
