from flavorctl.nova.operators import alternatives, any_of, anything_but, excluded_value, is_negation, matches


def test_what_is_written_is_read_back():
    assert alternatives(any_of(["a", "b"])) == ["a", "b"]
    assert excluded_value(anything_but("a")) == "a"


def test_a_value_with_no_blank_after_its_operator_is_plain_text():
    assert (alternatives("<or>a"), excluded_value("s!=a"), is_negation("s!=a")) == (None, None, False)
    assert matches("s!=a", "s!=a")


def test_every_second_word_of_alternatives_is_skipped():
    assert alternatives("<or> a b c") == ["a", "c"]
    assert not matches("b", "<or> a b c")
