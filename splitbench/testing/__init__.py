"""The plugin contract as checks: for ``splitbench verify``, and as cases for pytest."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
