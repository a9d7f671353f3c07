"""Measuring and emptying a folder that a candidate may have made as awkward as it could."""

import errno
import os

_BLOCK = 4096


def wipe(folder: str) -> None:
    """Empty a folder, without recursion or long paths: inner folders are moved up first."""
    os.chmod(folder, 0o700)
    pending = _unlink_files(folder)
    while pending:
        for inner in _unlink_files(outer := pending.pop()):
            os.rename(inner, moved := f"{folder}/{os.urandom(12).hex()}")
            pending.append(moved)
        os.rmdir(outer)


def _unlink_files(folder: str) -> list[str]:
    """Returns the folders that are left in it, unlocked."""
    folders = []
    for entry in list(os.scandir(folder)):
        if entry.is_dir(follow_symlinks=False):
            os.chmod(entry.path, 0o700)
            folders.append(entry.path)
        else:
            os.unlink(entry.path)
    return folders


def exceeds(folder: str, size: int) -> bool:
    """Whether a folder holds more than `size` bytes. One that cannot be measured does."""
    pending = [folder]
    while pending:
        try:
            with os.scandir(pending.pop()) as entries:
                for entry in entries:
                    size -= max(entry.stat(follow_symlinks=False).st_blocks * 512, _BLOCK)
                    if size < 0:
                        return True
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(entry.path)
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.ENOTDIR):
                return True
    return False
