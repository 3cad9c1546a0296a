"""Rank A/B testing methodologies on your own past experiments, by sample splitting.

Names load on first use, so that ``splitbench --help`` and plugin imports stay quick.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
