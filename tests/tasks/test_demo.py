import polars as pl

from textprior.tasks.demo import synthetic_reviews, write_demo_tables


def test_a_seed_fixes_the_table():
    reviews = synthetic_reviews(200, seed=1)
    assert reviews.equals(synthetic_reviews(200, seed=1))
    assert not reviews.equals(synthetic_reviews(200, seed=2))
    assert reviews.columns == ["text", "label", "user", "product"]
    assert sorted(reviews["label"].unique()) == [1, 2, 3, 4, 5]


def test_the_demos_test_table_has_some_new_users(tmp_path):
    train, test = map(pl.read_csv, write_demo_tables(tmp_path))
    assert 0.85 < test["user"].is_in(train["user"].implode()).mean() < 0.95


def test_users_and_products_differ_by_more_than_chance():
    reviews = synthetic_reviews(20_000)
    for field in ("user", "product"):
        means = reviews.group_by(field).agg(pl.mean("label"), pl.len()).filter(pl.col("len") >= 50)
        assert means["label"].std() > 1.5 * reviews["label"].std() / 50**0.5


def test_a_word_is_praise_from_some_users_and_a_complaint_from_others():
    reviews = synthetic_reviews(20_000)
    slang = pl.col("text").str.contains("sick|wicked|insane")
    lift = pl.col("label").filter(slang).mean() - pl.col("label").mean()
    users = reviews.group_by("user").agg(lift=lift, uses=slang.sum()).filter(pl.col("uses") >= 10)
    assert (users["lift"] > 0.4).mean() > 0.3
    assert (users["lift"] < -0.4).mean() > 0.3
