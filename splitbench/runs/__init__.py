"""What a run is asked to do, by its options and its registry."""
