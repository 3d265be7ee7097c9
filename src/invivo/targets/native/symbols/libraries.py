"""Tells the code of libraries from the user's own, by its file, its module or its name."""

import os
import re

_LIBRARY_SOURCE = re.compile(
    r"^/rustc/|^/rust/deps/|/rustlib/src/|/\.cargo/(?:registry|git)/|/include/c\+\+/"
    r"|^/usr/(?:include|lib)/|/libsanitizer/|/compiler-rt/|/libstdc\+\+-v3/|/sysdeps/"
    r"|/doctest\.h$|/catch\.hpp$|/catch2/(?:\w+/)?catch_|/g(?:test|mock)/"
    r"|/google(?:test|mock)/src/|/catch_amalgamated\.[ch]pp$"
)
_LIBRARY_FUNCTION = re.compile(
    r"_start$|__libc_|__(?:a|l|t|ub)san|__sanitizer|_*interceptor_|__rust|rust_(?:panic|begin)"
    r"|<?(?:std|core|alloc|test|__gnu_cxx)(?:\[\w+\])?::"
    r"|(?:\w+ )?(?:testing|Catch|doctest)::"
)
RUNTIME_LIBRARY = re.compile(
    r"(?:ld|libc|libm|libdl|librt|libpthread|libgcc_s|libstdc\+\+|libc\+\+(?:abi)?|libunwind"
    r"|lib(?:a|l|t|ub)san|libclang_rt|libstd|libinvivo)[-.]|\[vdso\]"
)
_SYSTEM_FOLDERS = ("/usr/lib", "/lib/", "/lib64/", "/nix/store/")


def is_system_library(path: str) -> bool:
    return path.startswith(_SYSTEM_FOLDERS) or bool(RUNTIME_LIBRARY.match(os.path.basename(path)))


def is_library_code(file: str, function: str) -> bool:
    """For code in the user's own binary, where templates and static libraries end up too."""
    return bool(_LIBRARY_SOURCE.search(file) if file else _LIBRARY_FUNCTION.match(function))
