"""What scikit-learn expects of an estimator's errors. Imported only where it is loaded already."""

from sklearn import exceptions

from gpattr._support import errors

DataConversionWarning = exceptions.DataConversionWarning


class NotFittedError(errors.NotFittedError, exceptions.NotFittedError):
    """The model has not been fitted."""
