"""One module for each subject, with its list of `SCENARIOS`. A new module is found by itself."""
