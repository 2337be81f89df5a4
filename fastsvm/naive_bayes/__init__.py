"""Naive Bayes classifiers."""

from fastsvm.naive_bayes._categorical import CategoricalNB
from fastsvm.naive_bayes._discrete import BernoulliNB, ComplementNB, MultinomialNB
from fastsvm.naive_bayes._gaussian import GaussianNB

__all__ = ["BernoulliNB", "CategoricalNB", "ComplementNB", "GaussianNB", "MultinomialNB"]
