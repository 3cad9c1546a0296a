"""From the files of advertisers, or a simulated market, to arrays of geos × days."""
