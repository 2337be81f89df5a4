"""Train and score on scikit-learn's bundled digits, beside scikit-learn."""

from timeit import repeat

import sklearn.svm
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import fastsvm


def main() -> None:
    X, X_test, y, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
    print(f"Handwritten digits: {len(X)} rows to train on, {len(X_test)} to test; best of 10 runs")
    print(f"{'':14}{'fit':>10}{'predict':>12}{'accuracy':>10}")
    for name, model in (("scikit-learn", sklearn.svm.SVC(C=10)), ("fastsvm", fastsvm.SVC(C=10))):
        fit = min(repeat(lambda m=model: m.fit(X, y), number=1, repeat=10))
        predict = min(repeat(lambda m=model: m.predict(X_test), number=1, repeat=10))
        accuracy = model.score(X_test, y_test)
        print(f"{name:14}{1e3 * fit:7.1f} ms{1e3 * predict:9.1f} ms{accuracy:10.2%}")


if __name__ == "__main__":
    main()
