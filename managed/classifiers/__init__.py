"""Three classifiers of posts behind one interface."""

from managed.classifiers.base import Classifier
from managed.classifiers.naive_bayes import NaiveBayes
from managed.classifiers.slda import SupervisedLda
from managed.classifiers.svm import Svm

CLASSIFIERS: dict[str, type[Classifier]] = {
    "naive bayes": NaiveBayes,
    "svm": Svm,
    "slda": SupervisedLda,
}
