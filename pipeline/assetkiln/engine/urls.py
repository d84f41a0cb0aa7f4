"""The places of caches and schedulers, as users write them and as logs may show them."""

import os
import re


def locate_cache(location: str) -> str:
    """An object store's URL as it is, or else a folder's absolute path."""
    if location.startswith("file://"):
        from urllib.request import url2pathname

        location = url2pathname(location.removeprefix("file:").replace("///", "/", 1))
    return location if "://" in location else os.path.abspath(os.path.expanduser(location))


def without_secrets(message: str, url: str) -> str:
    """Hide a URL's user, password and query wherever they show: libraries quote them in errors."""
    rest = url.partition("://")[2]
    login = rest.rpartition("@")[0]  # Secret keys hold slashes, so this is no job for a parser.
    query = rest[len(login) :].partition("?")[2]
    for secret in filter(None, (login, query)):
        message = message.replace(secret, "***")
    for piece in re.findall(r"[^:/&=]{6,}", f"{login}:{query}"):
        message = message.replace(piece, "***")
    return message
