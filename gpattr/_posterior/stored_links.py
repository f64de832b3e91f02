"""Links as model files and older pickles hold them: a name, and any logarithm or sigmoid."""

from gpattr._posterior.observation import (
    CONVERT_AGAIN,
    IDENTITY,
    LATENT_FUNCTION,
    LOG_ODDS,
    MARGIN,
    Link,
    UnknownLink,
)

#: These names are part of the file format, whatever the links' labels become.
_NAMED_LINKS = {
    "y": IDENTITY,
    "latent log-odds": LOG_ODDS,
    "latent function": LATENT_FUNCTION,
    "margin": MARGIN,
}


def stored_name(link: Link) -> str:
    return next((name for name, named in _NAMED_LINKS.items() if named == link), link.units)


def link_named(name: str) -> Link:
    """For a stored model without a logarithm or a sigmoid. Version 1 kept only their names."""
    advice = CONVERT_AGAIN if "log(" in name else ""
    return _NAMED_LINKS.get(name, UnknownLink(name, response_advice=advice))
