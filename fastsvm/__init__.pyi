"""What `__init__.py` loads on first use, for type checkers and editors."""

# isort: off
from fastsvm import (
    dask as dask,
    datasets as datasets,
    feature_extraction as feature_extraction,
    io as io,
    linear_model as linear_model,
    multiclass as multiclass,
    naive_bayes as naive_bayes,
    neural_network as neural_network,
    plot as plot,
    svm as svm,
    tree as tree,
)
from fastsvm.feature_extraction import (
    DictVectorizer as DictVectorizer,
    TokenFeatures as TokenFeatures,
)
from fastsvm.feature_extraction.text import (
    CountVectorizer as CountVectorizer,
    HashingVectorizer as HashingVectorizer,
    TfidfTransformer as TfidfTransformer,
    TfidfVectorizer as TfidfVectorizer,
)
from fastsvm.io import (
    dump_svmlight_file as dump_svmlight_file,
    iter_svmlight_file as iter_svmlight_file,
    load as load,
    load_liblinear_model as load_liblinear_model,
    load_libsvm_model as load_libsvm_model,
    load_svmlight_file as load_svmlight_file,
    load_svmlight_files as load_svmlight_files,
    save as save,
    save_liblinear_model as save_liblinear_model,
    save_libsvm_model as save_libsvm_model,
)
from fastsvm.linear_model import (
    Adaline as Adaline,
    LogisticRegression as LogisticRegression,
    Perceptron as Perceptron,
    SGDClassifier as SGDClassifier,
    Winnow as Winnow,
)
from fastsvm.multiclass import (
    OneVsOneClassifier as OneVsOneClassifier,
    OneVsRestClassifier as OneVsRestClassifier,
)
from fastsvm.naive_bayes import (
    BernoulliNB as BernoulliNB,
    CategoricalNB as CategoricalNB,
    ComplementNB as ComplementNB,
    GaussianNB as GaussianNB,
    MultinomialNB as MultinomialNB,
)
from fastsvm.neural_network import MLPClassifier as MLPClassifier
from fastsvm.svm import (
    SVC as SVC,
    SVCCV as SVCCV,
    SVR as SVR,
    SVRCV as SVRCV,
    KernelPerceptron as KernelPerceptron,
    LinearSVC as LinearSVC,
    LinearSVR as LinearSVR,
    NuSVC as NuSVC,
    NuSVR as NuSVR,
    OneClassSVM as OneClassSVM,
    check_mercer as check_mercer,
)
from fastsvm.tree import DecisionTreeClassifier as DecisionTreeClassifier

__all__: list[str]
__version__: str
