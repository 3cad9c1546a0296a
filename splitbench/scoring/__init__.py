"""Apply methodologies to training views and score them against proxies."""
