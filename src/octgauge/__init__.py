"""Measure retinal OCT and OCT angiography, and learn how far each number can be trusted."""

import lazy_loader

__version__ = "0.2.0"

# Names in __init__.pyi load on first use, so the CLI starts quickly and only `train` needs torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
