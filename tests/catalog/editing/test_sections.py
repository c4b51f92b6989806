from flavorctl.catalog.editing.sections import movable_entries, move_entries


def test_an_entry_moves_with_its_comments_and_takes_the_indentation_of_its_new_section():
    text = "new:\n    x: {}\n        # of x\nold:\n  # of a\n  a:\n    k: v  # of k\n    # below k\n  # of b\n  b: {}"
    moved = "new:\n    x: {}\n        # of x\n    # of a\n    c:\n      k: v  # of k\n      # below k\n"
    assert move_entries(text, "old", "new", {"a": "c"}) == moved + "old:\n  # of b\n  b: {}"


def test_a_missing_section_is_added_below_the_header_of_the_file():
    assert move_entries("# header\nold:\n  a: {}\n", "old", "new", {"a": "a"}) == "# header\nnew:\n  a: {}\nold: {}\n"


def test_anchors_aliases_and_flow_sections_stay():
    assert movable_entries("old:\n  a: &a {}\n  b: {k: *a}\n  c: {}\n", "old", "new") == {"c"}
    assert not movable_entries("old:\n  a: {}\nnew: {}\n", "old", "new")
