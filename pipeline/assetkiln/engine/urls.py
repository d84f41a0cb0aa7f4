"""URLs as they may be shown. Build logs are public, and URLs can hold passwords and tokens."""

import re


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
