"""Puts a server in namespaces of its own. It is a process of its own and imports little.

Arguments: the socket, the folder to mount on, its size in bytes, what the problem needs of
the host (`network`, `shm`, `gpus`, and `nesting` for the zygote), then the server's command.
A failure shows as an exit before the server speaks.
"""

import os

from evaluators.sandbox import linux


def main(channel: str, base: str, size: str, shared: str, *command: str) -> None:
    """Starts `command` in new namespaces, and waits for it."""
    if contain(int(channel), base, int(size), shared):
        # Until it runs afresh, /proc/self/exe leads to the host's writable mount.
        os.execv(command[0], command)
    os.rmdir(base)


def contain(channel: int, base: str, size: int, shared: str) -> bool:
    """Forks. True in the first process of new namespaces, and False here once that has ended."""
    try:
        _unshare(network="network" in shared)
        if (server := os.fork()) == 0:
            _mount(base, size, private_shm="shm" not in shared, gpus="gpus" in shared)
            if "nesting" in shared:  # A namespace within this one has to write its maps.
                _mount_proc("/proc")
            return True
    except OSError:
        os._exit(1)
    os.close(channel)
    # The output is read until a sandbox has cleaned up, but the zygote outlives its reader.
    os.closerange(0, 3 if "nesting" in shared else 1)
    os.waitpid(server, 0)
    return False


def _unshare(network: bool) -> None:
    user, group = os.geteuid(), os.getegid()
    flags = linux.CLONE_NEWUSER | linux.CLONE_NEWPID | linux.CLONE_NEWIPC
    linux.call("unshare", flags if network else flags | linux.CLONE_NEWNET)
    for name, text in (
        ("setgroups", "deny"),
        ("uid_map", f"0 {user} 1"),
        ("gid_map", f"0 {group} 1"),
    ):
        with open(f"/proc/self/{name}", "w") as file:
            file.write(text)


def _mount(base: str, size: int, private_shm: bool, gpus: bool) -> None:
    inert = linux.MS_NOSUID | linux.MS_NODEV
    linux.call("unshare", linux.CLONE_NEWNS)
    linux.mount("none", "/", flags=linux.MS_REC | linux.MS_PRIVATE)
    _mount_proc("/proc")
    linux.make_read_only("/")
    linux.mount("tmpfs", base, "tmpfs", inert, f"size={size},nr_inodes=65536,mode=700")
    # A mount point cannot be renamed, so it stays the folder that is emptied.
    os.mkdir(scratch := f"{base}/scratch")
    linux.mount(scratch, scratch, flags=linux.MS_BIND)
    if private_shm:
        os.mkdir(f"{base}/shm")
        linux.mount(f"{base}/shm", "/dev/shm", flags=linux.MS_BIND)
    if gpus:  # For the broker.
        os.mkdir(f"{base}/proc")
        _mount_proc(f"{base}/proc", "subset=pid")


def _mount_proc(target: str, options: str = "") -> None:
    flags = linux.MS_NOSUID | linux.MS_NODEV | linux.MS_NOEXEC
    linux.mount("proc", target, "proc", flags, options)
