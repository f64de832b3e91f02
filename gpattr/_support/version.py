"""The version, for the build and for the package."""

VERSION = "0.2.0"
