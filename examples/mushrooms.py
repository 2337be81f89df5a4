"""Rules that tell edible (e) from poisonous (p) mushrooms, from a table of strings as it is."""

import pandas as pd
from data import path
from sklearn.model_selection import train_test_split

import fastsvm
from fastsvm.tree import export_rules

table = pd.read_csv(path("formats/csv/mushroom.csv"), na_values="?")
labels = table.pop("class")
X, X_test, y, y_test = train_test_split(table, labels, random_state=0)
tree = fastsvm.DecisionTreeClassifier(criterion="gain_ratio", random_state=0).fit(X, y)
print(f"accuracy: {100 * tree.score(X_test, y_test):.1f}")
print(export_rules(tree))
