"""What Python's own modules leave out of Windows. Only Windows imports this file."""

import ctypes
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import byref, c_int64, c_uint32, c_void_p, sizeof
from functools import cache
from typing import NamedTuple

from assetkiln.paths import native

assert sys.platform == "win32"

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.CreateFileW.restype = _kernel.CreateJobObjectW.restype = c_void_p

_NO_HANDLE = c_void_p(-1).value
_READ_ATTRIBUTES, _DELETE, _SHARE_ALL = 0x80, 0x10000, 7
_OPEN_EXISTING, _FOLDERS_TOO = 3, 0x02000000
_SHARING_VIOLATION = 32
_TICKS_TO_1970 = 116_444_736_000_000_000  # of 100 ns, from 1601
_EXTENDED_LIMITS, _KILL_ON_CLOSE = 9, 0x2000


class Status(NamedTuple):
    """As `os.stat` gives these on other systems."""

    st_mode: int
    st_size: int
    st_ino: int
    st_mtime_ns: int
    st_ctime_ns: int


@contextmanager
def _opened(path: str, access: int, sharing: int) -> Iterator[c_void_p]:
    how = _OPEN_EXISTING, _FOLDERS_TOO
    handle = _kernel.CreateFileW(native(path), access, sharing, None, *how, None)
    if handle == _NO_HANDLE:
        raise ctypes.WinError(ctypes.get_last_error())
    try:
        yield c_void_p(handle)
    finally:
        _kernel.CloseHandle(c_void_p(handle))


def status_of(path: str, *, dir_fd: int | None = None) -> Status:
    """`os.stat` gives the time of creation in place of NTFS's time of the last change of any kind,
    and so would miss an edit by a tool that puts the time of writing back."""
    facts, times = (c_uint32 * 13)(), (c_int64 * 5)()  # BY_HANDLE_FILE_ and FILE_BASIC_INFO
    with _opened(path, _READ_ATTRIBUTES, _SHARE_ALL) as handle:
        if not _kernel.GetFileInformationByHandle(handle, facts):  # as for a device
            raise ctypes.WinError(ctypes.get_last_error())
        _kernel.GetFileInformationByHandleEx(handle, 0, times, sizeof(times))
    mode = stat.S_IFDIR if facts[0] & stat.FILE_ATTRIBUTE_DIRECTORY else stat.S_IFREG
    written = facts[6] << 32 | facts[5]
    modified, changed = (100 * max(ticks - _TICKS_TO_1970, 0) for ticks in (written, times[3]))
    return Status(mode, facts[8] << 32 | facts[9], facts[11] << 32 | facts[12], modified, changed)


def is_held(path: str) -> bool:
    """Whether a program has a file open, so that it cannot be replaced."""
    try:
        with _opened(path, _DELETE, 0):
            return False
    except OSError as error:
        return error.winerror == _SHARING_VIOLATION


def end_with_this_process(process: int) -> None:
    """Have Windows kill a process, and those that it starts, when this one ends in any way."""
    _kernel.AssignProcessToJobObject(_job(), c_void_p(process))


@cache
def _job() -> c_void_p:
    job = c_void_p(_kernel.CreateJobObjectW(None, None))
    limits = (c_uint32 * 36)()  # JOBOBJECT_EXTENDED_LIMIT_INFORMATION
    limits[4] = _KILL_ON_CLOSE
    _kernel.SetInformationJobObject(job, _EXTENDED_LIMITS, byref(limits), sizeof(limits))
    return job


def is_native_fault(error: BaseException | None) -> bool:
    """ctypes turns a crash in a library into an `OSError`, which a caller may have wrapped."""
    if error is None:
        return False
    is_own = type(error) is OSError and (
        str(error).startswith("exception: ") or (error.winerror or 0) < 0
    )
    return is_own or is_native_fault(error.__context__)
