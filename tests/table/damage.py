PIECES = [b'"', b"\n", b"\r", b",", b" ", b"\t", b"\0", b"\xff", b"{", b"[", b"-", b"9" * 30]


def damaged(content, rng):
    """The bytes with a few flips, insertions, deletions or a cut."""
    data = bytearray(content)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(data) + 1)
        match rng.choice(["flip", "flip", "insert", "delete", "cut"]):
            case "flip":
                data[at : at + 1] = rng.randbytes(1)
            case "insert":
                data[at:at] = rng.choice(PIECES)
            case "delete":
                del data[at : at + rng.randint(1, 8)]
            case "cut":
                del data[at:]
    return bytes(data)
