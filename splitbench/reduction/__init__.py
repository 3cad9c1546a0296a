"""The first phase of a run on units: reduce each experiment, in parallel, and keep the results."""
