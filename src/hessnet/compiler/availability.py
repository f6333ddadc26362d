"""Whether this process can make machine code and run it."""

from functools import cache


@cache
def can_compile() -> bool:
    """Some platforms lack llvmlite, and systemd or SELinux may deny executable memory."""
    try:
        from llvmlite import binding

        binding.check_jit_execution()
    except ImportError, OSError:
        return False
    return True
