"""Decision trees, and ways to read them."""

from fastsvm.tree._classifier import DecisionTreeClassifier
from fastsvm.tree._graphs import export_graphviz, plot_tree
from fastsvm.tree._text import export_rules, export_text

__all__ = ["DecisionTreeClassifier", "export_graphviz", "export_rules", "export_text", "plot_tree"]
