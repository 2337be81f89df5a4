"""Features from text, tokens and dictionaries."""

from fastsvm.feature_extraction import text
from fastsvm.feature_extraction._dictionaries import DictVectorizer
from fastsvm.feature_extraction._token_features import TokenFeatures

__all__ = ["DictVectorizer", "TokenFeatures", "text"]
