"""Addresses of remote inputs, without the passwords and signatures that they may carry."""

import os
import re
from urllib.parse import unquote

_SCHEME = r"(?:https?|ftps?|s3|gs|az|oss)://"
_REMOTE = re.compile(rf"{_SCHEME}|/vsi(?:curl|s3|gs|az|adls|oss|swift|webhdfs|hdfs)(?:_streaming)?[/?]", re.IGNORECASE)
_USER = re.compile(r"(?<=://)[^/\s?]*@")
_UNTIL_SPACE = r"""[^\s"}]*[^\s"}':;,)]"""
"""Without the punctuation that follows an address in a sentence."""
_QUERY = re.compile(rf"""({_SCHEME}[^?"\n]*?)\?{_UNTIL_SPACE}""", re.IGNORECASE)
_CURL_OPTIONS = re.compile(r"/vsicurl\?(?:[^\n]*?&)??url=([^&\s\"}]*[^&\s\"}':;,)])(?:&" + _UNTIL_SPACE + ")?")
_PASSWORD = re.compile(r"""(?<=[\s:"'])password=('[^']*'|[^\s"']+)""", re.IGNORECASE)
"""In a database's connection string."""
_PARAMETER = re.compile(r'[?&]([^=&?"}]+)=([^&?"}!]*)')
_SIGNING = re.compile(
    r"x-(amz|goog|oss)-.*|.*(token|signature|password|secret|credential|api_?key|access_?key_?id|accessid).*"
    r"|sig|auth|authorization|expires|policy|key-pair-id|a-userid|temp_url_.*",
    re.IGNORECASE,
)
_AZURE_SIGNING = re.compile(r"s([eiprstv]|pr|ip|rt|dd|es|cid|[au]oid|k\w+)")


def is_remote(path: str) -> bool:
    return bool(_REMOTE.search(path))


def redact(text: str) -> str:
    """Text that may be shown. Any parameter of an address may be a secret, so the whole query goes."""
    return _PASSWORD.sub("password=...", _QUERY.sub(r"\1", _without_user(text)))


def public_name(path: str) -> str:
    """A file's name with no folder and no secret."""
    return os.path.basename((redact(path) if is_remote(path) else path).rstrip("/"))


def unsigned(path: str) -> str:
    """The same for every signature of one address. Other parameters stay, since they may say which file is meant."""
    if not is_remote(path):
        return path
    path = _without_user(path)
    is_azure, in_archive = re.search(r"[?&]sig=", path), re.match(r"/vsi(zip|tar)/(?!\{)", path)

    def kept(parameter: re.Match[str]) -> str:
        name, value = parameter.groups()
        if _SIGNING.fullmatch(name) or (is_azure and _AZURE_SIGNING.fullmatch(name)):
            return "".join(value.partition("/")[1:]) if in_archive else ""  # The member's name follows the query.
        return f"&{name}={value}"

    return _PARAMETER.sub(kept, path)


def _without_user(text: str) -> str:
    return _USER.sub("", _CURL_OPTIONS.sub(lambda options: f"/vsicurl/{unquote(options[1])}", text))
