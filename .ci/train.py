"""Train a model of each compiled family with the installed wheel, on the instruction set named."""

import io
import sys

from sklearn.datasets import load_digits

import fastsvm
from fastsvm._core import INSTRUCTION_SET

assert "site-packages" in fastsvm.__file__
assert sys.argv[1] == INSTRUCTION_SET, INSTRUCTION_SET

X, y = load_digits(n_class=3, return_X_y=True)
fastsvm.dump_svmlight_file(X, y, file := io.BytesIO())
sparse, _ = fastsvm.load_svmlight_file(io.BytesIO(file.getvalue()), n_features=X.shape[1])
texts = [" ".join(f"pixel{k}" for k in (row > 8).nonzero()[0]) for row in X]
words = fastsvm.TfidfVectorizer().fit_transform(texts)

for model, rows in [
    (fastsvm.SVC(), X),
    (fastsvm.KernelPerceptron(), X),
    (fastsvm.LinearSVC(), words),
    (fastsvm.LogisticRegression(), X),
    (fastsvm.Perceptron(), sparse),
    (fastsvm.MLPClassifier((16,), learning_rate_init=0.01, random_state=0), X.astype("f4")),
    (fastsvm.MultinomialNB(), sparse),
    (fastsvm.DecisionTreeClassifier(random_state=0), X),
]:
    accuracy = model.fit(rows[::2], y[::2]).score(rows[1::2], y[1::2])
    print(f"{type(model).__name__} scores {accuracy:.1%} with {INSTRUCTION_SET}.")
    assert accuracy > 0.88
