"""Label files, and the datasets that pair them with frames."""
