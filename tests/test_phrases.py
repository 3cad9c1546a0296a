from splitbench.phrases import counted, listing, series


def test_lists_count_what_they_leave_out():
    assert series("abcdef", 3) == listing("abcdef", 3) == "a, b, c and 3 more"
    assert series("abcd", 3) == "a, b, c and d"
    assert listing("abc") == "a, b, c"
    assert (series("a"), series("")) == ("a", "")


def test_only_one_is_singular():
    assert [counted(n, "test") for n in (0, 1, 5000)] == ["0 tests", "1 test", "5,000 tests"]
