from minimed import Instance, Request


def test_each_new_field_of_a_request_changes_its_key_only_when_it_is_set():
    plain = Request("Fever?", 1)
    assert Request("Fever?", 1, system="", parameters={}, continuations=()).key == plain.key
    changes = [{}, {"system": "x"}, {"parameters": {"x": 1}}, {"parameters": {"x": 2}}, {"continuations": ("x",)}]
    assert len({Request("Fever?", 1, **change).key for change in changes}) == len(changes)


def test_an_empty_reference_has_not_leaked():
    assert [Instance("1", "Rest and fluids.", reference).leaked for reference in ("", " ", "Rest")] == [
        False,
        False,
        True,
    ]
