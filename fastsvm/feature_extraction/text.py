"""Features from raw text."""

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from fastsvm.feature_extraction._counts import CountVectorizer
from fastsvm.feature_extraction._hashing import HashingVectorizer
from fastsvm.feature_extraction._spelling import (
    strip_accents_ascii,
    strip_accents_unicode,
    strip_tags,
)
from fastsvm.feature_extraction._tfidf import TfidfTransformer, TfidfVectorizer

__all__ = [
    "ENGLISH_STOP_WORDS",
    "CountVectorizer",
    "HashingVectorizer",
    "TfidfTransformer",
    "TfidfVectorizer",
    "strip_accents_ascii",
    "strip_accents_unicode",
    "strip_tags",
]
