"""The release of CTranslate2 whose API this follows. `latimer.__version__` is Latimer's own."""

__version__ = "4.9.5"
