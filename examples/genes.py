"""Two kinds of leukemia from the expression of 7,129 genes, and from a few of them."""

from data import arrays
from sklearn.feature_selection import RFE

import fastsvm

X, y, X_test, y_test = arrays("leukemia")
svm = fastsvm.SVC(kernel="linear")
print(f"all genes: {100 * svm.fit(X, y).score(X_test, y_test):.1f}")

# Fit, drop the genes with the smallest weights, and repeat. Only the training patients take part.
for n_genes in (1000, 100, 10):
    selection = RFE(svm, n_features_to_select=n_genes, step=0.02).fit(X, y)
    print(f"{n_genes} genes: {100 * selection.score(X_test, y_test):.1f}")
print("columns of the last", selection.get_support(indices=True))
