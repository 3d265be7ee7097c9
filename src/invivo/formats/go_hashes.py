"""The hashes by which Go's maps place their keys on x86-64, where they are rounds of AES."""

from functools import cache, reduce

BLOCK = 16
# Of `runtime.aeskeysched`, the random keys of one process.
KEY_BYTES = 128

_LANES = KEY_BYTES // BLOCK


def of_word(word: bytes, seed: int, keys: bytes) -> int:
    """The hash of a key of 4 or 8 bytes."""
    state = seed.to_bytes(8, "little") + word.ljust(8, b"\0")
    return _low_half(reduce(_round, _blocks(keys)[:3], state))


def of_bytes(data: bytes, seed: int, keys: bytes) -> int:
    """The hash of a string, or of a key of any other size."""
    start = seed.to_bytes(8, "little") + (len(data) & 0xFFFF).to_bytes(2, "little") * 4
    count = next(x for x in (1, 2, 4, _LANES) if len(data) <= x * BLOCK or x == _LANES)
    seeds = [_scrambled(_xor(start, each), 1) for each in _blocks(keys)[:count]]
    if not data:
        return _low_half(_scrambled(seeds[0], 1))
    if count == 1:
        first = data.ljust(BLOCK, b"\0")
    elif len(data) <= KEY_BYTES:
        first = data[: count * BLOCK // 2] + data[-count * BLOCK // 2 :]
    else:
        first = data[-KEY_BYTES:]
    lanes = list(map(_xor, seeds, _blocks(first)))
    for at in range(0, len(data) - KEY_BYTES, KEY_BYTES):
        pairs = zip(lanes, _blocks(data[at : at + KEY_BYTES]), strict=True)
        lanes = [_round(_scrambled(lane, 1), block) for lane, block in pairs]
    return _low_half(reduce(_xor, (_scrambled(each, 3) for each in lanes)))


def _blocks(data: bytes) -> list[bytes]:
    return [data[at : at + BLOCK] for at in range(0, len(data), BLOCK)]


def _low_half(block: bytes) -> int:
    return int.from_bytes(block[:8], "little")


def _xor(left: bytes, right: bytes) -> bytes:
    return (int.from_bytes(left) ^ int.from_bytes(right)).to_bytes(BLOCK)


def _scrambled(block: bytes, rounds: int) -> bytes:
    for _ in range(rounds):
        block = _round(block, block)
    return block


def _round(state: bytes, key: bytes) -> bytes:
    """The instruction AESENC: substitute bytes, shift rows, mix columns and add the key."""
    substituted = state.translate(_substitutions())
    mixed = bytearray()
    for start in range(0, BLOCK, 4):
        column = [substituted[(start + 5 * row) % BLOCK] for row in range(4)]
        total = column[0] ^ column[1] ^ column[2] ^ column[3]
        mixed += bytes(
            x ^ total ^ _doubled(x ^ column[(at + 1) % 4]) for at, x in enumerate(column)
        )
    return _xor(bytes(mixed), key)


def _doubled(byte: int) -> int:
    return (byte << 1) ^ 0x11B if byte & 0x80 else byte << 1


@cache
def _substitutions() -> bytes:
    """AES's S-box: the inverse in its field, and then an affine map."""
    powers = [1]
    for _ in range(254):
        powers.append(powers[-1] ^ _doubled(powers[-1]))
    inverses = {each: powers[-exponent] for exponent, each in enumerate(powers)}
    twice = (inverses.get(byte, 0) * 0x101 for byte in range(256))
    return bytes((x ^ x >> 4 ^ x >> 5 ^ x >> 6 ^ x >> 7 ^ 0x63) & 0xFF for x in twice)
