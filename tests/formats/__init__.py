"""Model files of every format version, with the answers that they must always give.

After a change of format, `python -m tests.formats` adds files of the new version.
"""
