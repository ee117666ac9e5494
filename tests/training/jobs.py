"""The training job, called below the estimator, for tests that look inside it."""

from dataclasses import replace

from textprior.tasks.compare.contest import HELD_OUT_SHARE, Contest
from textprior.tasks.train.choice import rows_in_memory
from textprior.tasks.train.job import train
from textprior.training.rows import Rows


def request_of(classifier, X, y, **options):
    with classifier._request(X, y, **options) as request:
        return request


def source_of(classifier, X, y, **options):
    return rows_in_memory(request_of(classifier, X, y, **options))


def result_of(classifier, X, y, **options):
    return train(request_of(classifier, X, y, **options))


def contest_of(classifier, X, y, dev=None, test=None, **options):
    request = request_of(classifier, X, y, dev=dev, **options)
    source = rows_in_memory(replace(request, holdout=None if test else HELD_OUT_SHARE))
    return Contest.of(source, test and Rows(*test))
