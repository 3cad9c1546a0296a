"""URLs of databases and object stores, whose passwords and tokens are never shown or stored.

A secret may be written as ``${NAME}``, which stands for that environment variable and can be shown.
"""

import contextlib
import os
import re
from collections.abc import Iterator
from typing import Self, TypeGuard
from urllib.parse import quote, unquote

import attrs

from splitbench.contract.errors import InputError

#: The name of standard input.
STDIN = "-"
#: The schemes of Arrow's file systems, and those that are downloads. Any other is a database's.
STORES = ("s3", "gs", "gcs", "abfs", "abfss", "hdfs")
WEB = ("http", "https", "ftp")

# People paste passwords unescaped, so one runs to the last @ that is not in a parameter.
_URL = re.compile(
    r"(?P<scheme>[^/]+)://"
    r"(?:(?P<user>[^/:?]*)(?::(?P<password>(?:(?!/[^@?]*\?\w+=).)*))?@)?"
    r"(?P<place>[^?]*)(?:\?(?P<query>.*))?",
    re.DOTALL,
)
_SECRET = re.compile(r"pass|pwd|secret|token|key|sig|credential|auth(?!enticator)|odbc", re.I)
_VARIABLE = re.compile(r"\$\{(\w+)\}")


@attrs.frozen(repr=False)
class Url:
    """A URL in parts, as it was typed. It prints without its secrets."""

    scheme: str
    user: str | None
    password: str | None
    place: str
    parameters: tuple[tuple[str, str], ...]

    @classmethod
    def parse(cls, text: str) -> Self:
        found = _URL.fullmatch(text.strip())
        assert found is not None
        pairs = (pair.partition("=")[::2] for pair in re.findall("[^&]+", found["query"] or ""))
        scheme = found["scheme"].lower()
        return cls(scheme, found["user"], found["password"], found["place"], tuple(pairs))

    def __repr__(self) -> str:
        parameters = tuple(pair for pair in self.parameters if not _is_secret(*pair))
        shown = attrs.evolve(self, parameters=parameters)
        if self.scheme not in STORES and (self.scheme in WEB or ";" in self.place):
            return f"{self.scheme}://{self.place.partition(';')[0]}"  # any part may be a token
        if self.password is not None and _is_secret("password", self.password):
            # A store's key id is of no use without its secret.
            user = None if self.scheme in STORES else self.user
            shown = attrs.evolve(shown, user=user, password=None)
        return shown._joined()

    def revealed(self) -> str:
        """Return the URL to connect with: its variables filled in, and its secrets escaped."""
        user, password = (part and _escaped(part) for part in (self.user, self.password))
        pairs = tuple((k, _escaped(v) if _SECRET.search(k) else v) for k, v in self.parameters)
        return attrs.evolve(self, user=user, password=password, parameters=pairs)._joined()

    def conceal(self, message: str) -> str:
        """Return what a driver said, without any secret that it repeats."""
        typed = [self.password, *(value for key, value in self.parameters if _SECRET.search(key))]
        for secret in filter(None, typed):
            with contextlib.suppress(InputError):
                for form in (secret, _escaped(secret), unquote(_escaped(secret))):
                    message = re.sub(rf"(?<!\w){re.escape(form)}(?!\w)", "***", message)
        return message

    def _joined(self) -> str:
        login = ":".join(part for part in (self.user, self.password) if part is not None)
        query = "&".join(map("=".join, self.parameters))
        return f"{self.scheme}://{login}{'@' * bool(login)}{self.place}{'?' * bool(query)}{query}"


def is_url(source: object) -> TypeGuard[str]:
    return isinstance(source, str) and bool(re.match(r"\s*[A-Za-z][\w+.:-]+://", source))


def is_path(source: object) -> bool:
    """Whether a source names local files, and so is relative to some folder."""
    return isinstance(source, str | os.PathLike) and source != STDIN and not is_url(source)


def public(source: str | os.PathLike[str]) -> str:
    """Return a source's name, fit to be shown and stored."""
    return repr(Url.parse(source)) if is_url(source) else os.fspath(source)


def public_word(word: str) -> str:
    """Return a word of a command line, which may be a URL or ``NAME=URL``, fit to be stored."""
    name, equals, value = word.partition("=")
    return f"{name}{equals}{public(value)}" if is_url(value) and not is_url(word) else public(word)


def without_secrets(message: str) -> str:
    """Return a message with each URL in it made public, such as one given to the wrong option."""
    found = r"([A-Za-z][\w+.-]+):/{1,2}(\S*[@?;]\S*?)(?=['\".,:]*(?:\s|$))"
    message = re.sub(found, lambda url: public(f"{url[1]}://{url[2]}"), message)
    return re.sub(r"(?i)\b(password|pwd)=(?!\$\{)('[^']*'|[^\s;]+)", r"\1=***", message)


@contextlib.contextmanager
def answering(name: str, url: Url | None) -> Iterator[None]:
    """Turn whatever a driver raises into a message, cut off from the cause that holds secrets."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        cause = url.conceal(str(error)) if url else str(error)
        said = without_secrets(cause.strip().partition("\n")[0]) or type(error).__name__
        raise InputError(f"Cannot read {name}: {said[:500].rstrip('.')}.") from None


def _is_secret(key: str, value: str) -> bool:
    return bool(_SECRET.search(key)) and not _VARIABLE.fullmatch(value)


def _escaped(typed: str) -> str:
    if not (variable := _VARIABLE.fullmatch(typed)):
        return quote(unquote(typed), safe="")
    if variable[1] not in os.environ:
        raise InputError(f"The URL holds {typed}, but that environment variable is not set.")
    return quote(os.environ[variable[1]], safe="")
