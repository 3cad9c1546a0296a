"""Reports: a neutral document for each result, and the renderers that all of them share."""
