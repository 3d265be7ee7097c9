"""What `std::hash` makes of a key's bytes, in Microsoft's library and in libstdc++."""

_FNV = {4: (2166136261, 16777619), 8: (14695981039346656037, 1099511628211)}
_MURMUR_SEED = 0xC70F6907


def fnv_1a(data: bytes, size: int) -> int:
    """`size` is that of a `size_t`."""
    total, prime = _FNV[size]
    for octet in data:
        total = (total ^ octet) * prime % (1 << 8 * size)
    return total


def murmur(data: bytes, size: int) -> int:
    """MurmurHash2, in its form for a `size_t` of this size."""
    limit, whole = 1 << 8 * size, len(data) - len(data) % size
    factor, shift = (0xC6A4A7935BD1E995, 47) if size == 8 else (0x5BD1E995, 24)
    total = _MURMUR_SEED ^ (len(data) * factor % limit if size == 8 else len(data))
    for at in range(0, whole, size):
        word = int.from_bytes(data[at : at + size], "little") * factor % limit
        word = (word ^ word >> shift) * factor % limit
        total = (total ^ word) * factor % limit if size == 8 else total * factor % limit ^ word
    if whole < len(data):
        total = (total ^ int.from_bytes(data[whole:], "little")) * factor % limit
    first, last = (47, 47) if size == 8 else (13, 15)
    total = (total ^ total >> first) * factor % limit
    return total ^ total >> last
