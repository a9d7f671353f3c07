"""Measuring and emptying a folder that a candidate may have made as awkward as it could."""

import errno
import os

FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_BLOCK = 4096


def wipe(folder: str) -> None:
    """Empty a folder in which no process is at work."""
    os.chmod(folder, 0o700)
    descriptor = os.open(folder, FOLDER)
    try:
        wipe_open(descriptor)
    finally:
        os.close(descriptor)


def wipe_open(top: int) -> None:
    """The same by descriptor, without recursion or long paths: inner folders are moved up first."""
    os.chmod(top, 0o700)
    pending = os.listdir(top)
    while pending:
        try:
            os.rmdir(name := pending.pop(), dir_fd=top)
        except NotADirectoryError:
            os.unlink(name, dir_fd=top)
        except OSError:
            pending += _hollow(name, top)
            os.rmdir(name, dir_fd=top)


def _hollow(name: str, top: int) -> list[str]:
    """Unlinks a folder's files. Returns the new names of its folders, which it moves to `top`."""
    os.chmod(name, 0o700, dir_fd=top)
    folder, moved = os.open(name, FOLDER, dir_fd=top), []
    try:
        for entry in os.listdir(folder):
            try:
                os.unlink(entry, dir_fd=folder)
            except (IsADirectoryError, PermissionError):  # Which of the two depends on the system.
                os.chmod(entry, 0o700, dir_fd=folder)
                moved.append(os.urandom(12).hex())
                os.rename(entry, moved[-1], src_dir_fd=folder, dst_dir_fd=top)
    finally:
        os.close(folder)
    return moved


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
