def nanoseconds(case: int) -> int:
    return 1000 * 4**case
