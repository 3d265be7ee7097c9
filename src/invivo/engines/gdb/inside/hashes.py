"""The hash functions of the standard libraries, on 64-bit machines."""

from __future__ import annotations

_MASK = (1 << 64) - 1
_MURMUR_FACTOR, _MURMUR_SEED = 0xC6A4A7935BD1E995, 0xC70F6907
_K0, _K1 = 0xC3A5C85C97CB3127, 0xB492B66FBE98F273
_K2, _K3 = 0x9AE16A3B2F90404F, 0xC949D7C7509E6557
_PAIR_FACTOR = 0x9DDFEA08EB382D69
_SIP_START = b"somepseudorandomlygeneratedbytes"


def _number(data: bytes, at: int = 0, size: int = 8) -> int:
    """A negative `at` counts from the end."""
    return int.from_bytes(data[at:][:size], "little")


def _folded(number: int) -> int:
    number &= _MASK
    return number ^ number >> 47


def _rotated(number: int, count: int) -> int:
    """To the right."""
    number &= _MASK
    return (number >> count | number << 64 - count) & _MASK


def murmur(data: bytes) -> int:
    """MurmurHash64A, with the seed of libstdc++."""
    state, whole = _MURMUR_SEED ^ len(data) * _MURMUR_FACTOR, len(data) // 8 * 8
    for at in range(0, whole, 8):
        word = _folded(int.from_bytes(data[at : at + 8], "little") * _MURMUR_FACTOR)
        state = (state ^ word * _MURMUR_FACTOR) * _MURMUR_FACTOR & _MASK
    if whole < len(data):
        state = (state ^ _number(data, whole)) * _MURMUR_FACTOR
    return _folded(_folded(state) * _MURMUR_FACTOR)


def siphash13(data: bytes, first_key: int, second_key: int) -> int:
    """SipHash-1-3, which is the default hasher of Rust."""
    starts = (int.from_bytes(_SIP_START[at : at + 8], "big") for at in range(0, 32, 8))
    state = [each ^ key for each, key in zip(starts, (first_key, second_key) * 2)]
    padded = data + bytes(7 - len(data) % 8) + bytes([len(data) % 256])
    for at in range(0, len(padded), 8):
        word = int.from_bytes(padded[at : at + 8], "little")
        state[3] ^= word
        _sip_round(state)
        state[0] ^= word
    state[2] ^= 0xFF
    for _round in range(3):
        _sip_round(state)
    return state[0] ^ state[1] ^ state[2] ^ state[3]


def _sip_round(state: list[int]) -> None:
    for summed, mixed, count in ((0, 1, 13), (2, 3, 16), (0, 3, 21), (2, 1, 17)):
        state[summed] = state[summed] + state[mixed] & _MASK
        state[mixed] = _rotated(state[mixed], 64 - count) ^ state[summed]
        if mixed == 1:
            state[summed] = _rotated(state[summed], 32)


def city(data: bytes, drops_high_bits: bool) -> int:
    """CityHash64 as libc++ has it. Its first ABI `drops_high_bits` of a text of 4 to 8 bytes."""
    size = len(data)
    if size > 64:
        return _city_of_many(data)
    if size > 32:
        return _city_of_64(data)
    first, last = _number(data), _number(data, -8)
    if size > 16:
        second, first, last = _number(data, 8), first * _K1, last * _K2
        left = _rotated(first - second, 43) + _rotated(last, 30) + _number(data, -16) * _K0
        return _pair(left, first + _rotated(second ^ _K3, 20) - last + size)
    if size > 8:
        return _pair(first, _rotated(last + size, size)) ^ last
    if size >= 4:
        shifted = _number(data, 0, 4) << 3
        return _pair(
            size + (shifted % (1 << 32) if drops_high_bits else shifted), _number(data, -4)
        )
    if not size:
        return _K2
    head, tail = data[0] | data[size // 2] << 8, size + 4 * data[-1]
    return _folded(head * _K2 ^ tail * _K3) * _K2 & _MASK


def _pair(low: int, high: int) -> int:
    return (
        _folded((high ^ _folded((low ^ high) * _PAIR_FACTOR)) * _PAIR_FACTOR) * _PAIR_FACTOR & _MASK
    )


def _city_of_64(data: bytes) -> int:
    def half(start: int, middle: int, extra: int) -> tuple[int, int]:
        second = start + _number(data, middle)
        third = second + _number(data, middle + 8)
        rotations = (start + extra, 52), (start, 37), (second, 7), (third, 31)
        return third + extra, sum(_rotated(*each) for each in rotations)

    extra = _number(data, 24)
    front = half(_number(data) + (len(data) + _number(data, -16)) * _K0, 8, extra)
    back = half(_number(data, 16) + _number(data, -32), -24, extra + _number(data, -8))
    mixed = _folded((front[0] + back[1]) * _K2 + (back[0] + front[1]) * _K0)
    return _folded(mixed * _K0 + front[1]) * _K2 & _MASK


def _block(data: bytes, seed: int, other_seed: int) -> tuple[int, int]:
    """Two words for the first 32 bytes."""
    first, last = seed + _number(data), _number(data, 24)
    total = first + _number(data, 8) + _number(data, 16)
    rotations = _rotated(other_seed + first + last, 21) + _rotated(total, 44)
    return total + last & _MASK, rotations + first & _MASK


def _city_of_many(data: bytes) -> int:
    size, end = len(data), data[-64:]
    x, y = _number(end, 24), _number(end, 48) + _number(end, 8)
    z = _pair(_number(end, 16) + size, _number(end, 40))
    front, back = _block(end, size, z), _block(end[32:], y + _K1, x)
    x = x * _K1 + _number(data)
    for at in range(0, size - 64, 64):
        part = data[at : at + 64]
        mixed = _rotated(x + y + front[0] + _number(part, 8), 37) * _K1 ^ back[1]
        y = _rotated(y + front[1] + _number(part, 48), 42) * _K1 + front[0] + _number(part, 40)
        x, z = _rotated(z + back[0], 33) * _K1, mixed
        front, back = (
            _block(part, front[1] * _K1, z + back[0]),
            _block(part[32:], x + back[1], y + _number(part, 16)),
        )
    left = _pair(front[0], back[0]) + _folded(y) * _K1 + z
    return _pair(left, _pair(front[1], back[1]) + x)
