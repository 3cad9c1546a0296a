"""Head-to-head tests between two competitors who can share only geos and days.

After Boyko, Harchaoui, Nedelec and Perchet, "A Protocol to Reduce Bias & Variance in Head-to-Head
Tests". Names load on first use.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
