"""The one tracking loop, which the library, the commands and the node share."""
