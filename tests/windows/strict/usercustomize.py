"""Refuses paths of over 259 characters, as Windows does by default and Wine does not."""

import errno
import sys

_CALLS = {"open", "os.listdir", "os.mkdir", "os.remove", "os.rename", "os.rmdir", "os.scandir"}


def _refuse_long_paths(event, arguments):
    for path in arguments if event in _CALLS else ():
        if isinstance(path, str) and len(path) > 259 and not path.startswith("\\\\?\\"):
            raise FileNotFoundError(errno.ENOENT, "The system cannot find the path", path)


sys.addaudithook(_refuse_long_paths)
