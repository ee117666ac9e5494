from textprior.inference.categories import Categories
from textprior.inference.schema import read_ids

NEW_ROWS = read_ids(["EMAIL", "email", "fax", "Phone"])


def test_another_case_is_the_same_value():
    seen = Categories.from_state(Categories.fit(read_ids(["email", "email", "phone"])).state())
    assert seen.codes(NEW_ROWS)[1].tolist() == [0, 0, 1]
    assert [seen.index[name] for (name,) in NEW_ROWS if name in seen.index] == [0, 0, 1]
    assert seen.in_other_case(NEW_ROWS) == {}


def test_case_counts_where_training_tells_values_apart_by_it():
    seen = Categories.fit(read_ids(["email", "aB", "Ab"]))
    assert seen.unseen(NEW_ROWS).tolist() == [True, False, True, True]
    assert seen.in_other_case(NEW_ROWS) == {"EMAIL": "email"}


def test_case_counts_in_an_older_model_even_when_it_is_saved_again():
    older = Categories.from_state({"names": ["email"], "counts": [2]})
    assert Categories.from_state(older.state()).unseen(NEW_ROWS).tolist() == [1, 0, 1, 1]


def test_an_older_model_still_knows_an_id_that_was_marked():
    older = Categories.from_state({"names": ["'@ann"], "counts": [2]})
    assert not older.unseen(read_ids(["'@ann", "@ann"])).any()
