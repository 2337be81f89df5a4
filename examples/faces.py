"""Face recognition on 50 eigenvectors: the ORL photographs, five of each person to learn from."""

from data import arrays
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline

import fastsvm

X, y, X_test, y_test = arrays("orl_faces")
for name, svm in [
    ("one-vs-one", fastsvm.SVC(kernel="linear", break_ties=False)),  # voting as LIBSVM does
    ("one-vs-rest", fastsvm.LinearSVC()),
]:
    model = make_pipeline(PCA(50, svd_solver="full"), svm).fit(X / 255, y)
    print(f"{name}: {100 * model.score(X_test / 255, y_test):.1f}")
