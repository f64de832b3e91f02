"""What users stored with each release, and the answers that it must always give.

After a change of the model file format, `python -m tests.formats files` adds files of the new
version, for the models that `BY_VERSION` lists under it.
At a release, `python -m tests.formats release COMMIT` adds its pickles.
What is kept here never changes.
"""
