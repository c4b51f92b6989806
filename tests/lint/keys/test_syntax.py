import pytest

from flavorctl.lint.keys import syntax
from flavorctl.nova.names import custom_name, fold


@pytest.mark.parametrize(("left", "right"), [("a", "A"), ("e", "É"), ("foo", "foo  "), ("strase", "Straße")])
def test_texts_that_mysql_takes_for_one(left, right):
    assert fold(left) == fold(right)


@pytest.mark.parametrize(("left", "right"), [("a", " a"), ("a.b", "a-b"), ("strasse", "straße")])
def test_texts_that_it_tells_apart(left, right):
    assert fold(left) != fold(right)


@pytest.mark.parametrize(
    ("check", "good", "bad", "field"),
    [
        (syntax.check_flavor_name, "m1 é/x:y", ["", " a", "a\n", "\U0001f680", "a" * 256], "name"),
        (syntax.check_aggregate_name, "rack a", ["a ", "a\tb"], "name"),
        (syntax.check_flavor_id, "a 1.b_c-d", ["a/b", "é", "a ", "a\n", "detail", "..", ""], "id"),
        (syntax.check_zone, "az 1", ["az:1", ""], "availability_zone"),
        (syntax.check_description, "folded text\n", ["two\nlines", "a" * 65536], "description"),
    ],
)
def test_fields(check, good, bad, field):
    assert check(good) == []
    for text in bad:
        assert [(problem.key, problem.part) for problem in check(text)] == [(field, "field")], text


def test_declared_traits_and_classes():
    assert syntax.check_trait("HW_CPU_X86_AVX2") == syntax.check_resource_class("CUSTOM_A_1") == []
    assert syntax.check_trait("hw_cpu_x86_avx2")[0].replacement == "HW_CPU_X86_AVX2"
    assert syntax.check_trait("VGPU")[0].rule.id == "unknown-trait"
    assert syntax.check_resource_class("MIG_1G")[0].suggestion == "did you mean CUSTOM_MIG_1G?"
    assert syntax.check_resource_class("CUSTOM_" + "A" * 255)[0].rule.id == "unknown-resource-class"


def test_custom_name():
    assert custom_name("gpu--a100.large") == "CUSTOM_GPU_A100_LARGE"
    assert custom_name("CUSTOM_X") == "CUSTOM_CUSTOM_X"
