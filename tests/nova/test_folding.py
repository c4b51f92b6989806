import pytest

from flavorctl.nova.names import fold

ALIKE = [("zürich", "ZURICH "), ("straße", "strase"), ("\u0131zmir", "İZMİR"), ("ёж", "ЕЖ")]
UNLIKE = [("straße", "strasse"), ("バス", "パス"), ("й", "и"), ("ไม่", "ไม้"), ("e\u0301", "e")]


@pytest.mark.parametrize(("first", "second"), ALIKE + UNLIKE)
def test_names_fold_as_mariadb_compares_them(first, second):
    assert (fold(first) == fold(second)) == ((first, second) in ALIKE)


@pytest.mark.parametrize(
    "alphabet",
    ["adlostæðøþđłœ", "αβγδεζηθικλμνξοπρστυφχψω", "абвгдежзийклмнопрстуфхцчшщъыьэюяєіђ", "აბგდევზ", "가각간", "东東京"],
)
def test_the_letters_of_an_alphabet_stay_apart(alphabet):
    assert len(set(map(fold, alphabet))) == len(alphabet)
